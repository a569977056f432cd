<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:schema SYSTEM "schema.dtd">
<mycat:schema xmlns:mycat="http://io.mycat/">
  <schema name="shop" checkSQLschema="true" dataNode="dn1">
    <table name="users" primaryKey="id" dataNode="dn$1-4" rule="id-mod-4">
      <childTable name="orders" primaryKey="id" joinKey="user_id" parentKey="id">
        <childTable name="order_items" primaryKey="id" joinKey="order_id" parentKey="id"/>
      </childTable>
      <childTable name="invites" primaryKey="id" joinKey="code" parentKey="invite_code"/>
    </table>
    <table name="wallets" dataNode="dn$1-4" rule="user-mod-4"/>
    <table name="events" dataNode="dn1,dn2,dn3" rule="ten-days-cycling"/>
    <table name="visits" dataNode="dn$1-6" rule="ten-days"/>
    <table name="bills" dataNode="dn$1-6" rule="monthly"/>
    <table name="tickets" dataNode="dn$1-4" rule="id-ranges"/>
    <table name="coupons" dataNode="dn$1-4" rule="id-slots"/>
    <table name="tokens" dataNode="dn$1-4" rule="token-ring"/>
    <table name="stores" dataNode="dn$1-3" rule="by-region"/>
    <table name="payments" dataNode="dn$1-4" rule="id-mod-4" ruleRequired="true"/>
    <table name="notes" primaryKey="id" autoIncrement="true" dataNode="dn$1-4" rule="id-mod-4"/>
    <table name="clicks" dataNode="dn5" subTables="clicks_$0-3" rule="id-mod-4"/>
    <table name="countries" type="global" dataNode="dn$1-4"/>
    <table name="settings" dataNode="dn6"/>
  </schema>
  <dataNode name="dn$1-6" dataHost="east,west" database="shop_$1-3"/>
  <dataHost name="east" maxCon="10" minCon="1" balance="0" dbType="mysql" dbDriver="native">
    <heartbeat>select 1</heartbeat>
    <writeHost host="east1" url="east.invalid:3306" user="app" password="example-password"/>
  </dataHost>
  <dataHost name="west" maxCon="10" minCon="1" balance="0" dbType="mysql" dbDriver="native">
    <heartbeat>select 1</heartbeat>
    <writeHost host="west1" url="west.invalid:3306" user="app" password="example-password"/>
  </dataHost>
</mycat:schema>
