"""The networks in PyTorch, shared by the trainer and the GPU engine, and the settings that build each."""

from ungrain.networks.base import Network, Output
from ungrain.networks.cbdnet import CBDNet, CBDNetConfig
from ungrain.networks.swift import Swift
from ungrain.networks.swift_config import SwiftConfig

__all__ = ["CBDNet", "CBDNetConfig", "Network", "NetworkConfig", "Output", "Swift", "SwiftConfig", "build"]

NetworkConfig = SwiftConfig | CBDNetConfig


def build(config: NetworkConfig) -> Network:
    return Swift(config) if isinstance(config, SwiftConfig) else CBDNet(config)
