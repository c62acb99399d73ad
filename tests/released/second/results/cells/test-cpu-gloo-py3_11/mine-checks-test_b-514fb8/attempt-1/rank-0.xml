<?xml version='1.0' encoding='utf-8'?>
<testsuites name="pytest tests" tests="2" failures="1" errors="0" skipped="1">
<testsuite name="pytest" tests="2" failures="1" errors="0" skipped="1" time="0.028">
<testcase classname="checks.test_b" name="test_flaky" time="0.025">
  <failure message="AssertionError: assert (False or None)&#10; +  where False = &lt;function exists at 0x7efcd5983600&gt;('tried')&#10; +    where &lt;function exists at 0x7efcd5983600&gt; = &lt;module 'posixpath' (frozen)&gt;.exists&#10; +      where &lt;module 'posixpath' (frozen)&gt; = os.path&#10; +  and   None = &lt;built-in function mkdir&gt;('tried')&#10; +    where &lt;built-in function mkdir&gt; = os.mkdir">def test_flaky():
&gt;       assert os.path.exists("tried") or os.mkdir("tried")
E       AssertionError: assert (False or None)
E        +  where False = &lt;function exists at 0x7efcd5983600&gt;('tried')
E        +    where &lt;function exists at 0x7efcd5983600&gt; = &lt;module 'posixpath' (frozen)&gt;.exists
E        +      where &lt;module 'posixpath' (frozen)&gt; = os.path
E        +  and   None = &lt;built-in function mkdir&gt;('tried')
E        +    where &lt;built-in function mkdir&gt; = os.mkdir

checks/test_b.py:7: AssertionError</failure>
</testcase>
<testcase classname="checks.test_b" name="test_skipped" time="0.003">
  <skipped message="never" type="pytest.skip"/>
</testcase>
</testsuite>
</testsuites>