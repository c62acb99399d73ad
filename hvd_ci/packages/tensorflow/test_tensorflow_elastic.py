from __future__ import annotations

from hvd_ci.guest.suites import elastic


def test_a_job_loses_a_host_and_goes_on() -> None:
    elastic.assert_goes_on(__file__)


def work() -> None:
    import horovod.tensorflow as hvd
    import tensorflow as tf

    hvd.init()
    weight = tf.Variable(0.0)
    if tf.executing_eagerly():
        state = hvd.elastic.TensorFlowState([weight], steps=[])
        elastic.train(
            hvd, state, lambda slope: float(weight.assign_sub(hvd.allreduce(tf.constant(slope))))
        )
        return
    given = tf.compat.v1.placeholder(tf.float32, ())
    step = weight.assign_sub(hvd.allreduce(given))
    with tf.compat.v1.Session() as session:
        session.run(weight.initializer)
        state = hvd.elastic.TensorFlowState([weight], session=session, steps=[])
        elastic.train(hvd, state, lambda slope: float(session.run(step, {given: slope})))


if __name__ == "__main__":
    work()
