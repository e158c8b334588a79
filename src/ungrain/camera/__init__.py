"""The camera noise model: arrays in, arrays out, seeded, and free of torch.

>>> rng = np.random.default_rng(0)
>>> camera = draw_camera(NOISE_MODELS["hg+isp"], rng)
>>> noisy, clean, sigma = shoot(photo, camera, rng)
"""

from ungrain.camera.noise_models import NOISE_MODELS, NoiseModel, draw_camera
from ungrain.camera.pipeline import Camera, Shot, shoot
from ungrain.camera.response import Response, read_curves

__all__ = ["NOISE_MODELS", "Camera", "NoiseModel", "Response", "Shot", "draw_camera", "read_curves", "shoot"]
