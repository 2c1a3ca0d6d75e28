<?xml version="1.0" encoding="UTF-8"?>
<!-- Preemption is on, and executors may be large. -->
<configuration>
  <property>
    <name>yarn.resourcemanager.scheduler.monitor.enable</name>
    <value>true</value>
  </property>
  <property>
    <name>yarn.scheduler.maximum-allocation-mb</name>
    <value>16384</value>
  </property>
</configuration>
