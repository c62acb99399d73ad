"""Check Horovod: its extensions, `horovodrun --check-build`, and an allreduce."""
