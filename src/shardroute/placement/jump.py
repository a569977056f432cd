"""Lamping and Veach's jump consistent hash."""

# mypyc: compile

from typing import Final

from mypy_extensions import i64

# The generator's 64-bit state and multiplier are split at bit 31, so that no product overflows.
_LOW_BITS: Final = 0x7FFF_FFFF
_HIGH_BITS: Final = 0x1_FFFF_FFFF
_MULTIPLIER: Final = 2862933555777941757
_MULTIPLIER_LOW: Final = _MULTIPLIER & _LOW_BITS
_MULTIPLIER_HIGH: Final = _MULTIPLIER >> 31


def jump(seed: int, buckets: i64) -> int:
    low: i64 = seed & _LOW_BITS
    high: i64 = (seed >> 31) & _HIGH_BITS
    bucket: i64 = 0
    while True:
        product = low * _MULTIPLIER_LOW + 1
        top = ((high & 3) * _MULTIPLIER_HIGH & 3) << 31
        high = (
            top + high * _MULTIPLIER_LOW + low * _MULTIPLIER_HIGH + (product >> 31)
        ) & _HIGH_BITS
        low = product & _LOW_BITS
        following = float(bucket + 1) * (2147483648.0 / float((high >> 2) + 1))
        if following >= float(buckets):
            return int(bucket)
        bucket = int(following)
