"""Parse the output of nvidia-smi and nccl-tests."""
