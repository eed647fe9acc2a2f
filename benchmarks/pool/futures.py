"""The twin of main.go for mpi4py's MPIPoolExecutor. Rank 0 only deals, so N workers take N + 1 ranks:

    mpiexec -n 3 python -m mpi4py.futures futures.py
"""

import time

from mpi4py.futures import MPIPoolExecutor

EACH = 250  # tasks of 1 ms for each worker


def compute(rounds):
    x = 1
    for _ in range(rounds):
        x = (x * 75 + 74) % 65537
    return x


def timed_map(pool, count, task, work, chunksize):
    tasks = [task] * count
    start = time.perf_counter()
    results = list(pool.map(work, tasks, chunksize=chunksize))
    seconds = time.perf_counter() - start
    if results != [work(task)] * count:
        raise SystemExit("some results are wrong")
    return seconds


def rate(pool, chunksize):
    count = min(1000 * chunksize, 1_000_000)
    return count / timed_map(pool, count, -1000, abs, chunksize)


def main():
    with MPIPoolExecutor() as pool:
        rate(pool, 1)  # the workers start up
        print(f"rate {rate(pool, 1):.0f}")
        for chunksize in (100, 1000, 10_000, 100_000):
            print(f"rate-chunksize-{chunksize} {rate(pool, chunksize):.0f}")

        trial = 200_000
        start = time.perf_counter()
        compute(trial)
        rounds = int(trial * 0.001 / (time.perf_counter() - start))
        count = EACH * pool.num_workers
        timed_map(pool, count // 10, rounds, compute, 1)  # the workers warm up
        loop = timed_map(pool, count, rounds, compute, EACH)  # one chunk for each worker
        print(f"efficiency {loop / timed_map(pool, count, rounds, compute, 1):.3f}")


if __name__ == "__main__":
    main()
