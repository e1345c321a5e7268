# For `promtool test rules`. There are 12 samples in an hour, and time() starts at 0.
rule_files: [../../../docs/alerts.yml]
evaluation_interval: 5m

tests:
  - name: it succeeds at 1h, is restarted under another name at 3h, and never runs again
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x36 stale
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: _x12 3600x24 stale
      - series: 'async_core_job_scheduled{job="shop", instance="b", job_name="daily_report"}'
        values: _x38 1x700
    alert_rule_test:
      - { eval_time: 4h, alertname: JobHasNotSucceeded }
      - { eval_time: 25h30m, alertname: JobHasNotSucceeded }
      - eval_time: 27h
        alertname: JobHasNotSucceeded
        exp_alerts: &late
          - exp_labels: { job: shop, job_name: daily_report }
            exp_annotations: { summary: daily_report has not succeeded for 25 hours }
      - eval_time: 60h
        alertname: JobHasNotSucceeded
        exp_alerts: *late

  - name: of three replicas, one ran it yesterday, one today and one never
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x700
      - series: 'async_core_job_scheduled{job="shop", instance="b", job_name="daily_report"}'
        values: 1x700
      - series: 'async_core_job_scheduled{job="shop", instance="c", job_name="daily_report"}'
        values: 1x700
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: _x12 3600x688
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="b", job_name="daily_report"}'
        values: _x300 90000x400
    alert_rule_test:
      - { eval_time: 30h, alertname: JobHasNotSucceeded }
      - { eval_time: 49h, alertname: JobHasNotSucceeded }
      - eval_time: 51h
        alertname: JobHasNotSucceeded
        exp_alerts: *late

  - name: it has never succeeded
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x400
    alert_rule_test:
      - { eval_time: 24h, alertname: JobHasNotSucceeded }
      - eval_time: 26h
        alertname: JobHasNotSucceeded
        exp_alerts: *late

  - name: the service is down
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x24 stale
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: _x12 3600x12 stale
    alert_rule_test:
      - { eval_time: 20h, alertname: JobHasNotSucceeded }
      - eval_time: 27h
        alertname: JobHasNotSucceeded
        exp_alerts: *late

  - name: a failure at 1h outlasts a restart, until a success at 6h
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x24 stale
      - series: 'async_core_job_last_failure_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: _x12 3600x12 stale
      - series: 'async_core_job_scheduled{job="shop", instance="b", job_name="daily_report"}'
        values: _x26 1x100
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="b", job_name="daily_report"}'
        values: _x72 21600x50
    alert_rule_test:
      - { eval_time: 30m, alertname: JobFailing }
      - eval_time: 90m
        alertname: JobFailing
        exp_alerts: &failing
          - exp_labels: { job: shop, job_name: daily_report }
            exp_annotations: { summary: the last run of daily_report did not succeed }
      - eval_time: 2h10m
        alertname: JobFailing
        exp_alerts: *failing
      - eval_time: 5h
        alertname: JobFailing
        exp_alerts: *failing
      - { eval_time: 7h, alertname: JobFailing }

  - name: every replica reports the cluster's failure, and then its success
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x60
      - series: 'async_core_job_last_failure_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: 600x60
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: 1x23 7200x36
      - series: 'async_core_job_scheduled{job="shop", instance="b", job_name="daily_report"}'
        values: 1x60
      - series: 'async_core_job_last_failure_timestamp_seconds{job="shop", instance="b", job_name="daily_report"}'
        values: 600x60
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="b", job_name="daily_report"}'
        values: 1x23 7200x36
    alert_rule_test:
      - eval_time: 1h
        alertname: JobFailing
        exp_alerts: *failing
      - { eval_time: 3h, alertname: JobFailing }

  - name: it fails on one replica and succeeds on another, until it is paused at 2h
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x23 0x24
      - series: 'async_core_job_scheduled{job="shop", instance="b", job_name="daily_report"}'
        values: 1x23 0x24
      - series: 'async_core_job_last_failure_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: 1+300x48
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="b", job_name="daily_report"}'
        values: 2+300x48
    alert_rule_test:
      - eval_time: 1h
        alertname: JobFailing
        exp_alerts: *failing
      - { eval_time: 3h, alertname: JobFailing }

  - name: an outage at 1h, which sets no last failure, is not remembered as the job's
    interval: 5m
    input_series:
      - series: 'async_core_job_scheduled{job="shop", instance="a", job_name="daily_report"}'
        values: 1x240
      - series: 'async_core_job_last_success_timestamp_seconds{job="shop", instance="a", job_name="daily_report"}'
        values: 60x240
      - series: 'async_core_job_failures_total{job="shop", instance="a", job_name="daily_report"}'
        values: 0x11 1x228
      - series: 'async_core_health_problems{job="shop", instance="a", kind="store"}'
        values: 0x11 1x2 0x225
    alert_rule_test:
      - eval_time: 70m
        alertname: StoreUnreachable
        exp_alerts:
          - exp_labels: { job: shop }
            exp_annotations: { summary: shop cannot use its store }
      - { eval_time: 70m, alertname: JobFailing }
      - { eval_time: 20h, alertname: StoreUnreachable }
      - { eval_time: 20h, alertname: JobFailing }

  - name: an outage gives one alert, and a pool its own
    interval: 1m
    input_series:
      - { series: 'async_core_health_problems{job="shop", instance="a", kind="store"}', values: 1x20 }
      - { series: 'async_core_health_problems{job="shop", instance="b", kind="store"}', values: 1x20 }
      - { series: 'async_core_executor_queued_calls{instance="a", executor="mail"}', values: 90x20 }
      - { series: 'async_core_executor_queued_calls{instance="b", executor="mail"}', values: 10x20 }
      - { series: 'async_core_executor_queue_capacity_calls{instance="a", executor="mail"}', values: 100x20 }
      - { series: 'async_core_executor_queue_capacity_calls{instance="b", executor="mail"}', values: 100x20 }
      - { series: 'async_core_executor_stalled_seconds{instance="a", executor="mail"}', values: 0+60x20 }
    alert_rule_test:
      - eval_time: 10m
        alertname: StoreUnreachable
        exp_alerts:
          - exp_labels: { job: shop }
            exp_annotations: { summary: shop cannot use its store }
      - eval_time: 10m
        alertname: QueueNearlyFull
        exp_alerts:
          - exp_labels: { instance: a, executor: mail }
            exp_annotations: { summary: the queue of mail is nearly full }
      - { eval_time: 5m, alertname: ExecutorStuck }
      - eval_time: 10m
        alertname: ExecutorStuck
        exp_alerts:
          - exp_labels: { instance: a, executor: mail }
            exp_annotations: { summary: "mail has calls waiting, and no task has ended for 5 minutes" }

  - name: replicas that count the same durable calls give one alert
    interval: 1m
    input_series:
      - { series: 'async_core_durable_calls{job="shop", instance="a", function="mail", state="dead"}', values: 3x20 }
      - { series: 'async_core_durable_calls{job="shop", instance="b", function="mail", state="dead"}', values: 3x5 stale }
      - { series: 'async_core_durable_oldest_age_seconds{job="shop", instance="a", function="mail", state="queued"}', values: 0+60x20 }
      - { series: 'async_core_durable_oldest_age_seconds{job="shop", instance="b", function="mail", state="queued"}', values: 0+60x20 }
    alert_rule_test:
      - eval_time: 5m
        alertname: DeadLetters
        exp_alerts:
          - exp_labels: { job: shop, function: mail }
            exp_annotations: { summary: mail has 3 dead letters }
      - { eval_time: 10m, alertname: DurableCallsLate }
      - eval_time: 20m
        alertname: DurableCallsLate
        exp_alerts:
          - exp_labels: { job: shop, function: mail }
            exp_annotations: { summary: a call of mail has been due for over 10 minutes }
