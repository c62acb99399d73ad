<?xml version='1.0' encoding='utf-8'?>
<testsuites name="pytest tests" tests="1" failures="0" errors="0" skipped="0">
<testsuite name="pytest" tests="1" failures="0" errors="0" skipped="0" time="0.003">
<testcase classname="checks.test_b" name="test_flaky" time="0.003"/>
</testsuite>
</testsuites>