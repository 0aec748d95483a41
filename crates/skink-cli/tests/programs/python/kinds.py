"""Spins below each kind of frame."""
import asyncio
import threading
import time


def spin():
    end = time.thread_time() + 0.08
    while time.thread_time() < end:
        sum(range(500))


def generator():
    spin()
    yield


def delegating():
    yield from generator()


async def awaited():
    await asyncio.sleep(0)
    spin()


async def coroutine():
    await awaited()


class Made:
    def __init__(self, spins):
        if spins:
            spin()


def größe():
    def 关键(item):
        spin()

    sorted([1], key=关键)


def 𠀀():
    spin()


def in_thread():
    spin()


def main():
    list(delegating())
    asyncio.run(coroutine())
    # By then, the call is specialized.
    for index in range(100):
        Made(index == 99)
    größe()
    𠀀()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()


main()
