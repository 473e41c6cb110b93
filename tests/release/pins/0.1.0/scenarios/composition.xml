<?xml version="1.0" encoding="UTF-8"?>
<!-- Composing applications on demand. Two readers find unhappy users in a generated population.
     Three queries look them up and fill one store. Each 1,500 new profiles with an age, a gender or
     a location start a job that segments sentiment by it, and is cancelled when it has finished.
     For real: spyhop run composition.xml with a speed of 30. -->
<scenario name="composition" duration="9m" seed="1">
  <hosts name="h" count="1" cores="2"/>
  <platform failure-detection="1m"/>

  <application name="MicroblogReader">
    <operator name="feed" kind="Source" rate="10/s" arrivals="even" pe="reader"/>
    <operator name="mentions" kind="MentionGenerator" input="feed" site-number="1" pe="reader"/>
    <operator name="negative" kind="Filter" input="mentions" condition="sentiment &lt; 0" pe="reader"/>
    <operator name="publish" kind="Export" input="negative" pe="reader">
      <property name="kind" value="profiles"/>
    </operator>
  </application>

  <application name="ForumReader">
    <operator name="feed" kind="Source" rate="10/s" arrivals="even" pe="reader"/>
    <operator name="mentions" kind="MentionGenerator" input="feed" site-number="2" pe="reader"/>
    <operator name="negative" kind="Filter" input="mentions" condition="sentiment &lt; 0" pe="reader"/>
    <operator name="publish" kind="Export" input="negative" pe="reader">
      <property name="kind" value="profiles"/>
    </operator>
  </application>

  <!-- Counts new_age, new_gender and new_location: what no query had found before. -->
  <composite name="ProfileStore" inputs="found">
    <operator name="store" kind="StoreSink" input="found" store="profiles.db"
              setup="CREATE TABLE IF NOT EXISTS profiles (attribute TEXT, user INTEGER, value TEXT,
                     sentiment REAL, PRIMARY KEY (attribute, user)) WITHOUT ROWID"
              sql="INSERT INTO profiles VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING
                   RETURNING 'new_' || attribute"
              values="attribute, user, value, sentiment"/>
  </composite>

  <application name="MicroblogQuery">
    <operator name="profiles" kind="Import" subscription="kind == 'profiles'"
              fields="user:int,sentiment:real" pe="query"/>
    <operator name="search" kind="ProfileSearch" input="profiles" site-number="3"
              age="0.1" gender="0.3" location="0.3" pe="query"/>
    <instance name="keep" type="ProfileStore" input="search" pe="query"/>
  </application>

  <application name="BlogQuery">
    <operator name="profiles" kind="Import" subscription="kind == 'profiles'"
              fields="user:int,sentiment:real" pe="query"/>
    <operator name="search" kind="ProfileSearch" input="profiles" site-number="4"
              age="0.2" gender="0.2" location="0.1" pe="query"/>
    <instance name="keep" type="ProfileStore" input="search" pe="query"/>
  </application>

  <application name="NetworkQuery">
    <operator name="profiles" kind="Import" subscription="kind == 'profiles'"
              fields="user:int,sentiment:real" pe="query"/>
    <operator name="search" kind="ProfileSearch" input="profiles" site-number="5"
              age="0.3" gender="0.7" location="0.1" pe="query"/>
    <instance name="keep" type="ProfileStore" input="search" pe="query"/>
  </application>

  <application name="AttributeAggregator">
    <param name="attribute" default="age"/>
    <operator name="stored" kind="StoreSource" store="profiles.db" fields="value:text,sentiment:real"
              setup="CREATE TABLE IF NOT EXISTS profiles (attribute TEXT, user INTEGER, value TEXT,
                     sentiment REAL, PRIMARY KEY (attribute, user)) WITHOUT ROWID"
              sql="SELECT value, sentiment FROM profiles WHERE attribute = '${attribute}'"
              pe="batch"/>
    <operator name="segment" kind="Aggregate" input="stored" key="value" label="value"
              field="sentiment" window="1d" pe="batch"/>
    <operator name="report" kind="FileSink" input="segment" file="by-${attribute}.csv" pe="batch"/>
  </application>

  <orchestrator policy="composition" poll="5s"/>

  <expect name="profiles in the largest segmentation by age" min="1500" sql="
    SELECT max(value) FROM metrics
    WHERE job LIKE 'age%' AND operator = 'segment' AND name = 'tuples_in'"/>
  <expect name="profiles in the largest segmentation by gender" min="3000" sql="
    SELECT max(value) FROM metrics
    WHERE job LIKE 'gender%' AND operator = 'segment' AND name = 'tuples_in'"/>
  <expect name="profiles in the largest segmentation by location" min="1500" sql="
    SELECT max(value) FROM metrics
    WHERE job LIKE 'location%' AND operator = 'segment' AND name = 'tuples_in'"/>
  <!-- Five ages once, two genders twice and four locations once. -->
  <expect name="segments reported" min="13" max="13" sql="
    SELECT sum(segments) FROM (SELECT max(value) AS segments FROM metrics
                               WHERE operator = 'report' AND name = 'tuples_in' GROUP BY job)"/>
  <expect name="aggregators that were cancelled" min="4" max="4" sql="
    SELECT count(*) FROM events WHERE kind = 'job_cancelled'"/>
</scenario>
