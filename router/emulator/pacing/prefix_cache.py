"""An engine's prefix cache, which holds prompts in blocks and evicts the least recently used."""

from collections import OrderedDict
from collections.abc import Iterator

from router.protocols.usage import ASCII_CHARACTERS_PER_TOKEN

BLOCK_TOKENS = 16
_BLOCK_CHARACTERS = BLOCK_TOKENS * ASCII_CHARACTERS_PER_TOKEN


class PrefixCache:
    def __init__(self) -> None:
        self._blocks: OrderedDict[int, None] = OrderedDict()

    def share_held(self, prompt: str) -> float:
        held = 0
        for block in _blocks_of(prompt):
            if block not in self._blocks:
                break
            held += _BLOCK_CHARACTERS
        return held / max(1, len(prompt))

    def keep(self, prompt: str, room_tokens: float) -> None:
        # Backwards, so that a prompt loses its end before its opening, without which the end is useless.
        for block in reversed(list(_blocks_of(prompt))):
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) * BLOCK_TOKENS > room_tokens:
            self._blocks.popitem(last=False)


def _blocks_of(prompt: str) -> Iterator[int]:
    """Hash each block together with all before it, since a block is reusable only after the same prefix."""
    block = 0
    for end in range(_BLOCK_CHARACTERS, len(prompt) + 1, _BLOCK_CHARACTERS):
        block = hash((block, prompt[end - _BLOCK_CHARACTERS : end]))
        yield block
