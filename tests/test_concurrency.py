import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

from revtrail.concurrency import TaskCoalescer


def test_coalescer_runs_one_of_the_tasks_that_arrive_during_another():
    coalescer, started, released, completed = TaskCoalescer(), threading.Event(), threading.Event(), []

    def run_first_task():
        started.set()
        released.wait(30)
        completed.append("first")

    with ThreadPoolExecutor(3) as executor:
        executor.submit(coalescer.run_task, run_first_task)
        started.wait(30)
        later_calls = [executor.submit(coalescer.run_task, lambda: completed.append("later")) for _ in range(2)]
        next(as_completed(later_calls, timeout=20))
        released.set()
    assert completed == ["first", "later"]
