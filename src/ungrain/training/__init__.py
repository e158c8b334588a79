"""Data, losses and the training loop. Needs the ``train`` extra, and neither pyvips nor OpenVINO."""
