<?xml version="1.0" encoding="UTF-8"?>
<!-- Production has 60 percent, in two queues; research has 30; default has 10. -->
<configuration>
  <property>
    <name>yarn.scheduler.capacity.resource-calculator</name>
    <value>org.apache.hadoop.yarn.util.resource.DominantResourceCalculator</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.queues</name>
    <value>production,research,default</value>
  </property>

  <!-- Production is split 2 to 1, and one user may borrow up to three times the share of etl. -->
  <property>
    <name>yarn.scheduler.capacity.root.production.capacity</name>
    <value>60</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.production.queues</name>
    <value>etl,reports</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.production.etl.capacity</name>
    <value>2w</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.production.etl.user-limit-factor</name>
    <value>3</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.production.reports.capacity</name>
    <value>1w</value>
  </property>

  <!-- Research is shared evenly by up to four users, and never takes more than half of the cluster. -->
  <property>
    <name>yarn.scheduler.capacity.root.research.capacity</name>
    <value>30</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.research.maximum-capacity</name>
    <value>50</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.research.minimum-user-limit-percent</name>
    <value>25</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.research.ordering-policy</name>
    <value>fair</value>
  </property>

  <!-- Jobs that name no queue get small containers. -->
  <property>
    <name>yarn.scheduler.capacity.root.default.capacity</name>
    <value>10</value>
  </property>
  <property>
    <name>yarn.scheduler.capacity.root.default.maximum-allocation-mb</name>
    <value>4096</value>
  </property>
</configuration>
