<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:schema SYSTEM "schema.dtd">
<mycat:schema xmlns:mycat="http://io.mycat/">
  <schema name="shop" sqlMaxLimit="100">
    <table name="users" primaryKey="id" dataNode="dn1,dn2" rule="by-id">
      <childTable name="orders" primaryKey="id" joinKey="user_id" parentKey="id"/>
    </table>
    <table name="tokens" dataNode="dn1,dn2" rule="by-token"/>
    <table name="countries" type="global" dataNode="dn1,dn2"/>
  </schema>
  <dataNode name="dn$1-2" dataHost="east" database="shop_$1-2"/>
  <dataHost name="east" maxCon="10" minCon="1" balance="0" dbType="mysql" dbDriver="native">
    <heartbeat>select 1</heartbeat>
    <writeHost host="east1" url="east.invalid:3306" user="app" password="example-password"/>
  </dataHost>
</mycat:schema>
