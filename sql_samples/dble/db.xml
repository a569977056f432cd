<?xml version="1.0" encoding="UTF-8"?>
<dble:db xmlns:dble="http://dble.cloud/" version="4.0">
  <dbGroup name="east" rwSplitMode="0">
    <heartbeat>select 1</heartbeat>
    <dbInstance name="east1" url="east.invalid:3306" user="app" password="example-password" maxCon="10" minCon="1" primary="true"/>
  </dbGroup>
  <dbGroup name="west" rwSplitMode="0">
    <heartbeat>select 1</heartbeat>
    <dbInstance name="west1" url="west.invalid:3306" user="app" password="example-password" maxCon="10" minCon="1" primary="true"/>
  </dbGroup>
</dble:db>
