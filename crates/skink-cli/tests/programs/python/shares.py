"""Three functions do the same work in the ratio 40 : 30 : 30, each on one line, and call nothing."""
import time


def first(n):
    while n: n -= 1


def second(n):
    while n: n -= 1


class Third:
    def method(self, n):
        while n: n -= 1


while time.process_time() < 1.5:
    for _ in range(20):
        first(200)
        second(150)
        Third().method(150)
