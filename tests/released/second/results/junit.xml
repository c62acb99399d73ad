<?xml version='1.0' encoding='utf-8'?>
<testsuites name="hvd-ci merged report" tests="5" failures="0" errors="0" skipped="1">
<testsuite name="test-cpu-gloo-py3_11 mine checks/test_a.py rank 0" tests="1" failures="0" errors="0" skipped="0" time="0.002">
<properties>
  <property name="hvd-ci.source" value="bde6188e69332096"/>
  <property name="hvd-ci.cell" value="test-cpu-gloo-py3_11"/>
</properties>
<testcase classname="checks.test_a" name="test_feature" time="0.002"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_11 mine checks/test_b.py rank 0" tests="1" failures="0" errors="0" skipped="1" time="0.003">
<properties>
  <property name="hvd-ci.source" value="25d7482ffab36667"/>
  <property name="hvd-ci.cell" value="test-cpu-gloo-py3_11"/>
</properties>
<testcase classname="checks.test_b" name="test_skipped" time="0.003">
  <skipped message="never"/>
</testcase>
</testsuite>
<testsuite name="test-cpu-gloo-py3_11 mine checks/test_b.py rank 0" tests="1" failures="0" errors="0" skipped="0" time="0.003">
<properties>
  <property name="hvd-ci.source" value="d6316eae149f2fc8"/>
  <property name="hvd-ci.cell" value="test-cpu-gloo-py3_11"/>
</properties>
<testcase classname="checks.test_b" name="test_flaky" time="0.003"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_11 script (gloo) rank 0" tests="1" failures="0" errors="0" skipped="0" time="0.019">
<properties>
  <property name="hvd-ci.source" value="96be78a27f53b3a5"/>
  <property name="hvd-ci.cell" value="test-cpu-gloo-py3_11"/>
</properties>
<testcase classname="command" name="script" time="0.019"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_11 script (gloo) rank 1" tests="1" failures="0" errors="0" skipped="0" time="0.010">
<properties>
  <property name="hvd-ci.source" value="42e359724c4c3c54"/>
  <property name="hvd-ci.cell" value="test-cpu-gloo-py3_11"/>
</properties>
<testcase classname="command" name="script" time="0.010"/>
</testsuite>
</testsuites>