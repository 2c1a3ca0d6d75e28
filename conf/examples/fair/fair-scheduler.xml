<?xml version="1.0"?>
<allocations>
  <defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
  <userMaxAppsDefault>10</userMaxAppsDefault>

  <queue name="production">
    <weight>3</weight>
    <minResources>8192 mb, 4 vcores</minResources>
    <queue name="etl">
      <weight>2</weight>
    </queue>
    <queue name="reports">
      <schedulingPolicy>fifo</schedulingPolicy>
      <maxRunningApps>5</maxRunningApps>
    </queue>
  </queue>

  <!-- Each user gets a queue here when they first submit. -->
  <queue name="users" type="parent">
    <maxResources>50%</maxResources>
    <maxChildResources>memory-mb=16384, vcores=8</maxChildResources>
  </queue>

  <queuePlacementPolicy>
    <rule name="specified" create="false"/>
    <rule name="nestedUserQueue">
      <rule name="default" queue="users"/>
    </rule>
  </queuePlacementPolicy>
</allocations>
