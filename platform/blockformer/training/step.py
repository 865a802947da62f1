"""One optimiser step, as fast as the device allows."""

import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from blockformer.model.base import Inputs, Network
from blockformer.model.encoder import Layer
from blockformer.training.config import TrainConfig

MAX_GRAPHS = 512


class Stepper:
    """AdamW steps on `network`, through `wrapped` if that is its DDP wrapper.

    A GPU runs in bfloat16. The network is so small that launching kernels costs as much as running them,
    so on a single GPU a batch shape that comes back is recorded as a CUDA graph and replayed.
    """

    def __init__(
        self, network: Network, wrapped: nn.Module, config: TrainConfig, device: torch.device
    ) -> None:
        self.network, self.wrapped, self.device, self.clip = network, wrapped, device, config.gradient_clip
        self.on_gpu = device.type == "cuda"
        # cuDNN's kernel builds a new plan for every shape, and flash's tiles are too large for short axes.
        self.kernels = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
        if not self.on_gpu or getattr(config.model, "attention", None) == "full":
            self.kernels.insert(0, SDPBackend.FLASH_ATTENTION)
        for module in network.modules():
            if config.compile and isinstance(module, Layer):
                module.compile(dynamic=True)
        self.rate = torch.tensor(config.learning_rate, device=device)
        self.optimizer = torch.optim.AdamW(
            network.parameters(),
            self.rate,
            weight_decay=config.weight_decay,
            fused=True,
            capturable=self.on_gpu,
        )
        self.loss_sum = torch.zeros((), device=device)
        self._seen: set[object] = set()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, Inputs]] = {}
        self._pool = torch.cuda.graph_pool_handle() if self.on_gpu and wrapped is network else None

    def __call__(self, inputs: Inputs, learning_rate: float) -> None:
        self.rate.fill_(learning_rate)
        shape = (inputs.widths, *(tensor.shape for tensor in inputs.tensors.values()))
        if shape in self._graphs:
            graph, static = self._graphs[shape]
            for name, tensor in inputs.tensors.items():
                static[name].copy_(tensor, non_blocking=True)
            graph.replay()
            return
        inputs = inputs.to(self.device)
        self._step(inputs)
        if self._pool is not None and shape in self._seen and len(self._graphs) < MAX_GRAPHS:
            static = Inputs({k: t.clone() for k, t in inputs.tensors.items()}, inputs.widths, inputs.derived)
            graph = torch.cuda.CUDAGraph()
            # Recording runs nothing. thread_local lets a data loader go on pinning memory meanwhile.
            with torch.cuda.graph(graph, pool=self._pool, capture_error_mode="thread_local"):
                self._step(static)
            self._graphs[shape] = graph, static
        if self._pool is not None:
            self._seen.add(shape)

    def _step(self, inputs: Inputs) -> None:
        half = torch.autocast(self.device.type, torch.bfloat16, enabled=self.on_gpu, cache_enabled=False)
        with half, sdpa_kernel(self.kernels):
            output = self.wrapped(inputs)
        loss = self.network.head.loss(output, inputs)
        loss.backward()
        if self.clip is not None:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.clip)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.loss_sum += loss.detach()
