<?xml version="1.0" encoding="UTF-8"?>
<dble:sharding xmlns:dble="http://dble.cloud/" version="4.0">
  <schema name="shop" shardingNode="dn$1-4" function="mod4">
    <shardingTable name="users" shardingNode="dn$1-4" shardingColumn="id" function="mod4">
      <childTable name="orders" joinColumn="user_id" parentColumn="id"/>
    </shardingTable>
    <shardingTable name="tokens" shardingNode="dn$1-4" shardingColumn="token" function="jump"/>
    <shardingTable name="visits" shardingNode="dn$1-4" shardingColumn="day" function="ten-days"/>
    <globalTable name="countries" shardingNode="dn$1-4"/>
    <singleTable name="settings" shardingNode="dn1"/>
  </schema>
  <shardingNode name="dn$1-4" dbGroup="east,west" database="shop_$1-2"/>
  <function name="mod4" class="Hash">
    <property name="partitionCount">4</property>
    <property name="partitionLength">1</property>
  </function>
  <function name="jump" class="jumpStringHash">
    <property name="partitionCount">4</property>
    <property name="hashSlice">0:0</property>
  </function>
  <function name="ten-days" class="Date">
    <property name="dateFormat">yyyy-MM-dd</property>
    <property name="sBeginDate">2019-03-01</property>
    <property name="sPartionDay">10</property>
  </function>
</dble:sharding>
