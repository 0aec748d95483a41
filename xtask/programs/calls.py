"""A benchmark that does little but call, about 25 frames deep."""


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


fib(36)
