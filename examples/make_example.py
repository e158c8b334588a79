"""Make noisy.jpg: scikit-image's coffee photo (CC0, Rachel Michetti), enlarged, with our camera noise."""

from pathlib import Path

import cv2
import numpy as np
from skimage import data

from ungrain.camera import Camera, shoot
from ungrain.camera.processing import resize
from ungrain.camera.response import SRGB

GAINS = np.array([1.9, 1.0, 1.6])

scene = resize(data.coffee() / np.float32(255), 800, 1200).clip(0, 1)
camera = Camera(0.06 * np.sqrt(GAINS), 0.005 * GAINS, SRGB, "RGGB", saturation=1.3, levels=255)
noisy = shoot(scene, camera, np.random.default_rng(0)).noisy
pixels = np.rint(noisy[..., ::-1] * 255).astype(np.uint8)
cv2.imwrite(str(Path(__file__).with_name("noisy.jpg")), pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])
