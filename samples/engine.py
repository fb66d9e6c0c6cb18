"""A small decoding loop that runs on a CPU until it is stopped. Its sampling is wasteful."""

from collections.abc import Callable

import torch

VOCABULARY, WIDTH, BATCH = 32_000, 64, 8


def sample(logits: torch.Tensor) -> torch.Tensor:
    return torch.tensor([row.index(max(row)) for row in logits.tolist()])


class Engine:
    def __init__(self) -> None:
        self.model: Callable[[torch.Tensor], torch.Tensor] = torch.nn.Sequential(
            torch.nn.Embedding(VOCABULARY, WIDTH),
            torch.nn.LayerNorm(WIDTH),
            torch.nn.Linear(WIDTH, VOCABULARY),
        ).requires_grad_(False)

    def step(self, tokens: torch.Tensor) -> torch.Tensor:
        return sample(self.model(tokens))

    def serve(self) -> None:
        tokens = torch.arange(BATCH)
        while True:
            tokens = self.step(tokens)


if __name__ == "__main__":
    Engine().serve()
