<?xml version='1.0' encoding='utf-8'?>
<testsuites name="pytest tests" tests="1" failures="0" errors="0" skipped="0">
<testsuite name="pytest" tests="1" failures="0" errors="0" skipped="0" time="0.010">
<testcase classname="command" name="script" time="0.010"/>
</testsuite>
</testsuites>