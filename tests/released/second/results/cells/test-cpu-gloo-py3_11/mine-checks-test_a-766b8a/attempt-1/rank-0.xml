<?xml version='1.0' encoding='utf-8'?>
<testsuites name="pytest tests" tests="1" failures="0" errors="0" skipped="0">
<testsuite name="pytest" tests="1" failures="0" errors="0" skipped="0" time="0.002">
<testcase classname="checks.test_a" name="test_feature" time="0.002"/>
</testsuite>
</testsuites>