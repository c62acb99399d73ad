<?xml version='1.0' encoding='utf-8'?>
<testsuites name="hvd-ci merged report" tests="72" failures="0" errors="0" skipped="0">
<testsuite name="test-cpu-gloo-py3_8-torch1_8_1 builtin test_torch.py (gloo) rank 0" tests="33" failures="0" errors="0" skipped="0" time="0.756">
  <properties>
    <property name="hvd-ci.source" value="ff4720c6ecd5e65d"/>
    <property name="hvd-ci.cell" value="test-cpu-gloo-py3_8-torch1_8_1"/>
  </properties>
  <testcase classname="builtin.test_torch.TestTorch" name="test_every_rank_joined_under_the_controller[cpu]" time="0.154"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-int32]" time="0.021"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-int64]" time="0.021"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float32]" time="0.024"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float64]" time="0.014"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-int32]" time="0.021"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-int64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-float32]" time="0.024"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-float64]" time="0.019"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-int32]" time="0.020"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-int64]" time="0.012"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-float32]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-float64]" time="0.009"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-int32]" time="0.010"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-int64]" time="0.011"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-float32]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-float64]" time="0.016"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Average-float32]" time="0.020"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Average-float64]" time="0.010"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float16]" time="0.008"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-int32]" time="0.017"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-int64]" time="0.005"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-float32]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-float64]" time="0.016"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-int32]" time="0.034"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-int64]" time="0.033"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-float32]" time="0.036"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-float64]" time="0.027"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-int32]" time="0.022"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-int64]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-float32]" time="0.011"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-float64]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_distributed_optimizer[cpu]" time="0.055"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_8-torch1_8_1 builtin test_torch.py (gloo) rank 1" tests="33" failures="0" errors="0" skipped="0" time="0.777">
  <properties>
    <property name="hvd-ci.source" value="76e484993cdebc23"/>
    <property name="hvd-ci.cell" value="test-cpu-gloo-py3_8-torch1_8_1"/>
  </properties>
  <testcase classname="builtin.test_torch.TestTorch" name="test_every_rank_joined_under_the_controller[cpu]" time="0.165"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-int32]" time="0.019"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-int64]" time="0.023"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float32]" time="0.021"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float64]" time="0.020"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-int32]" time="0.025"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-int64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-float32]" time="0.020"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Min-float64]" time="0.009"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-int32]" time="0.025"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-int64]" time="0.024"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-float32]" time="0.019"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Max-float64]" time="0.009"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-int32]" time="0.011"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-int64]" time="0.017"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-float32]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Product-float64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Average-float32]" time="0.016"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Average-float64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allreduce[cpu-Sum-float16]" time="0.010"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-int32]" time="0.023"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-int64]" time="0.009"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-float32]" time="0.019"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_allgather_of_unequal_lengths[cpu-float64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-int32]" time="0.032"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-int64]" time="0.034"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-float32]" time="0.030"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_broadcast_from_each_rank[cpu-float64]" time="0.022"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-int32]" time="0.017"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-int64]" time="0.015"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-float32]" time="0.011"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_alltoall[cpu-float64]" time="0.013"/>
  <testcase classname="builtin.test_torch.TestTorch" name="test_distributed_optimizer[cpu]" time="0.052"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_8-torch1_8_1 mine checks/test_mine.py (gloo) rank 0" tests="3" failures="0" errors="0" skipped="0" time="0.034">
  <properties>
    <property name="hvd-ci.source" value="a47df7ecaa5ac483"/>
    <property name="hvd-ci.cell" value="test-cpu-gloo-py3_8-torch1_8_1"/>
  </properties>
  <testcase classname="checks.test_mine" name="test_plain" time="0.002"/>
  <testcase classname="checks.test_mine" name="test_feature[1]" time="0.004"/>
  <testcase classname="checks.test_mine" name="test_feature[2]" time="0.028"/>
</testsuite>
<testsuite name="test-cpu-gloo-py3_8-torch1_8_1 mine checks/test_mine.py (gloo) rank 1" tests="3" failures="0" errors="0" skipped="0" time="0.008">
  <properties>
    <property name="hvd-ci.source" value="98f5deffd3e4198b"/>
    <property name="hvd-ci.cell" value="test-cpu-gloo-py3_8-torch1_8_1"/>
  </properties>
  <testcase classname="checks.test_mine" name="test_plain" time="0.006"/>
  <testcase classname="checks.test_mine" name="test_feature[1]" time="0.001"/>
  <testcase classname="checks.test_mine" name="test_feature[2]" time="0.001"/>
</testsuite>
</testsuites>