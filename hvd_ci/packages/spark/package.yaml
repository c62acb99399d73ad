order: 7
distribution: pyspark
aliases: [pyspark]
short-name: pyspark
always-named: true
compose-argument: PYSPARK_PACKAGE
horovod-extra: spark
check: none
# Cells that differ only in Spark then share their small packages.
undated: [pyspark, py4j]

layers:
  - {name: spark, order: 110, holds: pyspark|py4j}
warm-up: {import: pyspark}
conda:
  java:
    specs: [openjdk 11.*]
    # Two fifths of a JDK and its libraries serve only to develop with them.
    leave-out: ["**/src.zip", lib/jvm/jmods, include, lib/*.a, share/cups, share/doc, share/gir-*,
                share/locale, share/man]
env:
  SPARK_HOME: "{site}/pyspark"
  SPARK_LOCAL_IP: 127.0.0.1
  PYSPARK_PYTHON: "{root}/python/bin/python"
tests: {starts-own-ranks: true}

rules:
  - id: java-for-spark-4
    when: {spark: ">=4"}
    conda: openjdk 17.*
    reason: Spark 4 no longer runs on Java 8 or 11.
    source: https://issues.apache.org/jira/browse/CASSANALYTICS-173

  - id: java-for-spark-2
    when: {spark: "<3"}
    pins: cloudpickle<1.4
    conda: openjdk 8.*
    reason: PySpark 2 runs on Java 8 only, and cannot load what cloudpickle 1.4 writes.
    source: https://github.com/horovod/horovod/blob/master/Dockerfile.test.cpu

  - id: pypandoc-for-spark-2
    when: {spark: "<3"}
    build-constraints: pypandoc<1.8
    reason: PySpark 2's setup.py calls pypandoc.convert, which pypandoc 1.8 removed.
    source: https://github.com/apache/spark/blob/v2.4.8/python/setup.py

  - id: python-for-spark-2
    when: {spark: "<3", python: ">=3.8"}
    refuse: Use python 3.7, or spark 3.0.0.
    reason: PySpark 2 does not run on Python 3.8 or later.
    source: https://github.com/horovod/horovod/blob/master/docker-compose.test.yml
