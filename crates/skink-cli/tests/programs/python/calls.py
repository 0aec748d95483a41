import os
import sys
import time


def inner(n):
    x = 0
    for i in range(n):
        x = (x + i) % 7
    return x


class Worker:
    def outer(self):
        while time.process_time() < 0.6:
            inner(20000)


def in_child():
    Worker().outer()


if sys.argv[1:] == ["fork"] and (child := os.fork()):
    print(child)
    os.waitpid(child, 0)
elif sys.argv[1:] == ["fork"]:
    in_child()
    os._exit(0)
else:
    Worker().outer()
print(os.getpid())
