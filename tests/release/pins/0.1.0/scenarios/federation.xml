<!-- A hurricane response. A company with three sites and an agency with two share streams and
     processing under their agreements. docs/inquiries.md tells the story. All loads are generated. -->
<scenario name="federation" duration="2m" resolution="5s" seed="1">
  <platform pe-start="1s" failure-detection="2s"/>
  <trace name="shelters" file="shelters.csv" values="events" loop="true"/>

  <organization name="company" members="hq depot lab" accounting="hq" representative="hq"/>
  <organization name="agency" members="center field" accounting="center" scheduler="center"/>
  <link latency="40ms" bandwidth="8Mbit/s"/>
  <link between="company" latency="10ms"/>
  <link between="center field" latency="25ms"/>

  <!-- The company: two levels of secrecy, 9-digit ZIP codes, and ten sources in all. -->
  <site name="hq" discovery="hierarchy">
    <host name="hq1" cores="2"/>
    <security secrecy="public company-confidential"/>
    <user name="planner" secrecy="company-confidential"/>
    <source name="payroll" type="Payroll" class="private" rate="5/s"/>
    <source name="orders" type="Orders" class="local" rate="20/s"/>
    <source name="prices" type="Prices" class="global" rate="10/s"/>
    <inquiry name="need" type="Shelter@2" at="6s" model="remote"/>
  </site>
  <site name="depot" parent="hq" discovery="hierarchy" store="50MB">
    <hosts name="depot" count="2" cores="1"/>
    <security secrecy="public company-confidential"/>
    <source name="stock" type="Stock" tags="water" class="local" secrecy="company-confidential"
            rate="200/s" size="500B" arrivals="even"/>
    <source name="trucks" type="Trucks" class="local" rate="50/s" size="200B" arrivals="even"/>
    <source name="fuel" type="Fuel" class="local" rate="10/s" arrivals="even"/>
    <data name="roads" type="Roads" class="global" count="2000" size="1kB" rate="200/s" arrivals="even"/>
    <processor name="tally" takes="Stock" gives="Supply" cost="200us" selectivity="0.05"/>
  </site>
  <site name="lab" parent="hq" discovery="hierarchy">
    <host name="lab1" cores="1" speed="0.5"/>
    <security secrecy="public company-confidential"/>
    <source name="radar" type="Weather" class="global" quality="0.95" rate="40/s" arrivals="even"/>
    <source name="models" type="Models" class="private" rate="1/s"/>
    <source name="buoys" type="Buoys" class="global" rate="5/s"/>
    <!-- Its own batch work gives way while the agency's forecast runs. -->
    <processor name="forecast" takes="Weather" gives="Forecast" cost="4ms" selectivity="0.1"/>
    <application name="Batch" priority="0">
      <operator name="jobs" kind="Source" rate="100/s" arrivals="even" overflow="drop" pe="batch"/>
      <operator name="crunch" kind="Work" input="jobs" cost="4ms" pe="batch"/>
      <operator name="done" kind="Sink" input="crunch" pe="batch"/>
    </application>
  </site>

  <!-- The agency: four levels and categories, and 5-digit ZIP codes. -->
  <site name="center" discovery="push">
    <host name="center1" cores="2"/>
    <security secrecy="unclassified confidential secret top-secret" categories="NDA medical"/>
    <user name="cleared" secrecy="confidential" categories="NDA"/>
    <user name="uncleared" secrecy="top-secret"/>
    <processor name="tally" takes="Stock" gives="Supply" cost="200us" selectivity="0.05"/>
    <inquiry name="water" type="Supply" tags="water" user="cleared" priority="2" at="3s" model="remote"/>
    <inquiry name="no-nda" type="Supply" user="uncleared" at="9s"/>
    <inquiry name="storm" type="Forecast" quality="0.9" priority="3" at="16s" until="62s"/>
    <inquiry name="map" type="Roads" at="26s"/>
    <!-- A fourth source at once is over the quota, until the storm has passed. -->
    <inquiry name="convoy" type="Trucks" at="36s" model="ship"/>
    <inquiry name="salaries" type="Payroll" user="cleared" at="46s"/>
  </site>
  <site name="field">
    <host name="field1" cores="1"/>
    <security secrecy="unclassified confidential secret top-secret" categories="NDA medical"/>
    <user name="cleared" secrecy="confidential" categories="NDA"/>
    <source name="shelters" type="Report" class="local" secrecy="confidential" categories="medical"
            trace="shelters"/>
    <processor name="anonymize" takes="Report" gives="Shelter@1" sanitizes="anonymous"
               secrecy="unclassified" kind="Translate" fields="zip:int,people:int"/>
    <inquiry name="water-here" type="Supply" user="cleared" priority="1" at="12s" model="remote"/>
  </site>

  <cip name="house-rules" grantor="company" grantee="*">
    <deny name="private" ask="read" class="private"/>
  </cip>
  <cip name="in-house" grantor="company" grantee="company" default="allow" under="house-rules"/>
  <cip name="one-agency" grantor="agency" grantee="agency" default="allow"/>
  <cip name="relief" grantor="company" grantee="agency" under="house-rules">
    <allow name="streams" ask="read" class="local global" quota="30%" price-per-gb="0.5"/>
    <allow name="cores" ask="run" cores="1" hosts="1" priority="2" price-per-core-hour="0.4"
           price-per-host-hour="0.3"/>
  </cip>
  <cip name="reports" grantor="agency" grantee="company">
    <allow name="anonymous" ask="read" sanitized="anonymous" currency="barter" price-per-gb="1"/>
  </cip>

  <mapping from="company" to="agency">
    <label secrecy="company-confidential" to-secrecy="confidential" to-categories="NDA"/>
    <user-name from="planner" to="liaison"/>
  </mapping>
  <mapping from="agency" to="company">
    <type from="Shelter@1" to="Shelter@2">
      <field name="zip" to="zip9" type="text" pad-left="5" pad="9"/>
    </type>
  </mapping>

  <expect name="the cleared user gets the confidential stock" min="1">
    SELECT count(*) FROM cip_decisions WHERE subject = 'stock' AND request = 'read' AND outcome = 'allowed'
  </expect>
  <expect name="a user without the NDA category gets nothing" max="0">
    SELECT count(*) FROM federation WHERE subject = 'no-nda' AND kind = 'running'
  </expect>
  <expect name="the quota refuses a fourth source" min="1">
    SELECT count(*) FROM cip_decisions WHERE request = 'quota' AND outcome = 'refused'
  </expect>
  <expect name="no payroll leaves" max="0">
    SELECT count(*) FROM wan_traffic WHERE subject = 'payroll'
  </expect>
  <expect summary="suspensions" min="1"/>
</scenario>
