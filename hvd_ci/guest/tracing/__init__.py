"""Record which files a launch reads, so that its pass depends on those and no others.

A launch talks to the tracer by looking at paths that begin with SIGNAL.
"""

SIGNAL = "/hvd-ci/"
# Between two looks at this path, a thread learns only of what kind the files are that it looks at.
KIND_ONLY = f"{SIGNAL}kind-only"
# pytest has finished with its arguments. From now on, a look at a file that they name is a read.
COLLECTED = f"{SIGNAL}collected"
# A fork server looks at these around each job. The job's exchange folder follows the first.
JOB_BEGINS, JOB_ENDED = f"{SIGNAL}begins", f"{SIGNAL}ended"
# In the exchange folder.
REQUEST, ANSWER = "tracing.json", "reads.json"
