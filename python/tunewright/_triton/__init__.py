"""The glue between the engine and Triton. Importing from here imports torch and Triton."""
