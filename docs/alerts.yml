# Prometheus alert rules for async-core. What is the whole service's is grouped by `job`, the name of
# its scrape, so that it gives one alert however many replicas there are.
groups:
  - name: async-core
    rules:
      # Copy this for each job that matters, with its name and a little more than its period. It looks
      # back over the series of every replica, since a process that has just started may have none. It
      # also fires for a job that has never succeeded, is paused, or whose service is down.
      - alert: JobHasNotSucceeded
        expr: |
          (
            group by (job, job_name) (last_over_time(async_core_job_scheduled{job_name="daily_report"}[7d] offset 25h))
            or group by (job, job_name) (async_core_job_last_success_timestamp_seconds{job_name="daily_report"})
          )
          unless max by (job, job_name) (max_over_time(async_core_job_last_success_timestamp_seconds{job_name="daily_report"}[25h]))
            > time() - 25 * 3600
        for: 5m
        annotations:
          summary: "{{ $labels.job_name }} has not succeeded for 25 hours"

      # It is failing on some replica, or no replica has had a success since the last failure. A job
      # that has been paused, disabled or gone for 15 minutes is left out.
      - alert: JobFailing
        expr: |
          group by (job, job_name) (
            (
              async_core_job_last_failure_timestamp_seconds > 0
              unless async_core_job_last_success_timestamp_seconds >= async_core_job_last_failure_timestamp_seconds
            ) or (
              max by (job, job_name) (max_over_time(async_core_job_last_failure_timestamp_seconds[2d]))
              unless max by (job, job_name) (max_over_time(async_core_job_last_success_timestamp_seconds[2d]))
                >= max by (job, job_name) (max_over_time(async_core_job_last_failure_timestamp_seconds[2d]))
            )
          )
          and group by (job, job_name) (max_over_time(async_core_job_scheduled[15m]) == 1)
        for: 5m
        annotations:
          summary: "the last run of {{ $labels.job_name }} did not succeed"

      - alert: StoreUnreachable
        expr: group by (job) (async_core_health_problems{kind="store"} > 0)
        for: 2m
        annotations:
          summary: "{{ $labels.job }} cannot use its store"

      # Every replica counts all the durable calls, so these take the highest count and not the sum.
      - alert: DeadLetters
        expr: max by (job, function) (async_core_durable_calls{state="dead"}) > 0
        annotations:
          summary: "{{ $labels.function }} has {{ $value }} dead letters"

      - alert: DurableCallsLate
        expr: max by (job, function) (async_core_durable_oldest_age_seconds{state="queued"}) > 600
        for: 5m
        annotations:
          summary: "a call of {{ $labels.function }} has been due for over 10 minutes"

      # A pool is one replica's own, so these two name the instance.
      - alert: QueueNearlyFull
        expr: async_core_executor_queued_calls > 0.8 * async_core_executor_queue_capacity_calls
        for: 5m
        annotations:
          summary: "the queue of {{ $labels.executor }} is nearly full"

      - alert: ExecutorStuck
        expr: async_core_executor_stalled_seconds > 300
        annotations:
          summary: "{{ $labels.executor }} has calls waiting, and no task has ended for 5 minutes"
