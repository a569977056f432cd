<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE mycat:rule SYSTEM "rule.dtd">
<mycat:rule xmlns:mycat="http://io.mycat/">
  <tableRule name="by-id"><rule><columns>id</columns><algorithm>mod</algorithm></rule></tableRule>
  <function name="mod" class="io.mycat.route.function.PartitionByMod">
    <property name="count">4</property>
  </function>
</mycat:rule>
