"""The glue between the tuning loop and PyTorch's Inductor."""
