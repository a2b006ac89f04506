"""The tasks of test_celery.py. The environment names the broker and the result backend."""

from celery import Celery, Task

app = Celery("celery_app")
app.conf.task_acks_late = True


@app.task
def add(a: int, b: int) -> int:
    return a + b


@app.task
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(bind=True, max_retries=3)
def flaky(task: Task, failures: int) -> int:
    if task.request.retries < failures:
        raise task.retry(exc=ValueError("not yet"), countdown=0.05)
    return int(task.request.retries)
