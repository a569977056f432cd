<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:rule SYSTEM "rule.dtd">
<mycat:rule xmlns:mycat="http://io.mycat/">
  <tableRule name="id-mod-4"><rule><columns>id</columns><algorithm>mod4</algorithm></rule></tableRule>
  <tableRule name="user-mod-4"><rule><columns>user_id</columns><algorithm>mod4</algorithm></rule></tableRule>
  <tableRule name="ten-days-cycling"><rule><columns>day</columns><algorithm>cycling</algorithm></rule></tableRule>
  <tableRule name="ten-days"><rule><columns>day</columns><algorithm>sixty-days</algorithm></rule></tableRule>
  <tableRule name="monthly"><rule><columns>day</columns><algorithm>month</algorithm></rule></tableRule>
  <tableRule name="id-ranges"><rule><columns>id</columns><algorithm>ranges</algorithm></rule></tableRule>
  <tableRule name="id-slots"><rule><columns>id</columns><algorithm>slots</algorithm></rule></tableRule>
  <tableRule name="token-ring"><rule><columns>token</columns><algorithm>ring</algorithm></rule></tableRule>
  <tableRule name="by-region"><rule><columns>region</columns><algorithm>region</algorithm></rule></tableRule>
  <function name="mod4" class="io.mycat.route.function.PartitionByMod">
    <property name="count">4</property>
  </function>
  <function name="cycling" class="io.mycat.route.function.PartitionByDate">
    <property name="dateFormat">yyyy-MM-dd</property>
    <property name="sBeginDate">2019-03-01</property>
    <property name="sEndDate">2019-03-30</property>
    <property name="sPartionDay">10</property>
  </function>
  <function name="sixty-days" class="io.mycat.route.function.PartitionByDate">
    <property name="dateFormat">yyyy-MM-dd</property>
    <property name="sBeginDate">2019-03-01</property>
    <property name="sEndDate">2019-04-29</property>
    <property name="sPartionDay">10</property>
  </function>
  <function name="month" class="io.mycat.route.function.PartitionByMonth">
    <property name="dateFormat">yyyy-MM-dd</property>
    <property name="sBeginDate">2019-01-01</property>
    <property name="sEndDate">2019-06-30</property>
  </function>
  <function name="ranges" class="io.mycat.route.function.AutoPartitionByLong">
    <property name="mapFile">id-ranges.txt</property>
    <property name="defaultNode">3</property>
  </function>
  <function name="slots" class="io.mycat.route.function.PartitionByLong">
    <property name="partitionCount">4</property>
    <property name="partitionLength">256</property>
  </function>
  <function name="ring" class="io.mycat.route.function.PartitionByMurmurHash">
    <property name="seed">0</property>
    <property name="count">4</property>
    <property name="virtualBucketTimes">160</property>
  </function>
  <function name="region" class="io.mycat.route.function.PartitionByFileMap">
    <property name="mapFile">regions.txt</property>
    <property name="type">1</property>
  </function>
</mycat:rule>
