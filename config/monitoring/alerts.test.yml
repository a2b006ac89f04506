# Each alert fires for a server in trouble, and not for those beside it that only look so.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="slotwise", instance="gone"}', values: 0x5}
      - {series: 'up{job="slotwise", instance="restarted"}', values: 1 1 1 1 1 0}
      - {series: 'up{job="other", instance="other"}', values: 0x5}
      - {series: 'redis_up{job="slotwise", instance="busy"}', values: 0x5}
    alert_rule_test:
      - eval_time: 5m
        alertname: SlotwiseDown
        exp_alerts:
          - exp_labels: {job: slotwise, instance: gone, severity: critical}
            exp_annotations: &down
              summary: It does not answer. If it runs, /readyz says why.
          - exp_labels: {job: slotwise, instance: busy, severity: critical}
            exp_annotations: *down

  - name: memory
    interval: 1m
    input_series:
      - {series: 'redis_memory_used_bytes{instance="full"}', values: 95x10}
      - {series: 'redis_memory_max_bytes{instance="full"}', values: 100x10}
      - {series: 'redis_instance_info{instance="full", maxmemory_policy="noeviction"}', values: 1x10}
      - {series: 'redis_memory_used_bytes{instance="cache"}', values: 99x10}
      - {series: 'redis_memory_max_bytes{instance="cache"}', values: 100x10}
      - {series: 'redis_instance_info{instance="cache", maxmemory_policy="allkeys-lru"}', values: 1x10}
      - {series: 'redis_memory_used_bytes{instance="unlimited"}', values: 95x10}
      - {series: 'redis_memory_max_bytes{instance="unlimited"}', values: 0x10}
      - {series: 'redis_memory_used_rss_bytes{instance="unlimited"}', values: 96x10}
      - {series: 'redis_total_system_memory_bytes{instance="unlimited"}', values: 100x10}
      - {series: 'redis_memory_used_rss_bytes{instance="full"}', values: 96x10}
      - {series: 'redis_total_system_memory_bytes{instance="full"}', values: 200x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: SlotwiseNearMaxmemory
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations:
              summary: It has used 95% of maxmemory, and may refuse writes.
      - eval_time: 10m
        alertname: SlotwiseNearHostMemory
        exp_alerts:
          - exp_labels: {instance: unlimited, severity: critical}
            exp_annotations:
              summary: It holds 96% of the host's memory.

  - name: rates
    interval: 1m
    input_series:
      - series: redis_commands_processed_total{instance="surging"}
        values: 0+60000x90 5700000+300000x15
      - {series: 'redis_commands_processed_total{instance="steady"}', values: 0+600000x105}
      - {series: 'redis_commands_processed_total{instance="waking"}', values: 0x90 600+600x15}
      - {series: 'redis_total_error_replies{instance="steady"}', values: 0+60000x105}
      - {series: 'redis_total_error_replies{instance="surging"}', values: 0+600x105}
      - {series: 'redis_total_error_replies{instance="waking"}', values: 0+40x105}
    alert_rule_test:
      - {eval_time: 89m, alertname: SlotwiseCommandRateSurge}
      - eval_time: 102m
        alertname: SlotwiseCommandRateSurge
        exp_alerts:
          - exp_labels: {instance: surging, severity: warning}
            exp_annotations:
              summary: It runs 5k commands a second, over three times the last hour's.
      - eval_time: 102m
        alertname: SlotwiseErrorRateHigh
        exp_alerts:
          - exp_labels: {instance: steady, severity: warning}
            exp_annotations:
              summary: It gives 1k errors a second. See redis_errors_total.

  - name: slow log
    interval: 1m
    input_series:
      - {series: 'redis_slowlog_last_id{instance="slow"}', values: 500+3x15}
      - {series: 'redis_slowlog_last_id{instance="once"}', values: 0x10 900x5}
    alert_rule_test:
      - eval_time: 15m
        alertname: SlotwiseSlowLogGrowing
        exp_alerts:
          - exp_labels: {instance: slow, severity: warning}
            exp_annotations:
              summary: Commands keep being slow. See SLOWLOG GET.

  - name: replicas
    interval: 1m
    input_series:
      - {series: redis_master_repl_offset, values: 900000000x5}
      - series: redis_connected_slave_offset_bytes{slave_ip="far", slave_port="1", slave_state="online"}
        values: 800000000x5
      - series: redis_connected_slave_offset_bytes{slave_ip="near", slave_port="1", slave_state="online"}
        values: 899999000x5
      - series: redis_connected_slave_offset_bytes{slave_ip="new", slave_port="1", slave_state="wait_bgsave"}
        values: 0x5
      - series: redis_connected_slave_lag_seconds{slave_ip="mute", slave_port="1", slave_state="online"}
        values: 30x5
      - {series: 'redis_master_link_up{master_host="lost", master_port="1"}', values: 0x5}
      - {series: 'redis_master_link_up{master_host="back", master_port="1"}', values: 0 0 0 0 1 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: SlotwiseReplicaLagging
        exp_alerts:
          - exp_labels: {slave_ip: far, slave_port: "1", slave_state: online, severity: warning}
            exp_annotations:
              summary: The replica far:1 is behind.
          - exp_labels: {slave_ip: mute, slave_port: "1", slave_state: online, severity: warning}
            exp_annotations:
              summary: The replica mute:1 is behind.
      - eval_time: 5m
        alertname: SlotwiseReplicaCutOff
        exp_alerts:
          - exp_labels: {master_host: lost, master_port: "1", severity: critical}
            exp_annotations:
              summary: It is not in step with lost:1.

  - name: hot shard
    interval: 1m
    input_series:
      - {series: 'slotwise_shard_commands_total{instance="hot", shard="0"}', values: 0+600000x20}
      - {series: 'slotwise_shard_commands_total{instance="hot", shard="1"}', values: 0+3000000x20}
      - {series: 'slotwise_shard_commands_total{instance="even", shard="0"}', values: 0+3000000x20}
      - {series: 'slotwise_shard_commands_total{instance="even", shard="1"}', values: 0+4000000x20}
      - {series: 'slotwise_shard_commands_total{instance="quiet", shard="0"}', values: 0+60000x20}
      - {series: 'slotwise_shard_commands_total{instance="quiet", shard="1"}', values: 0x20}
      - {series: 'slotwise_shard_commands_total{instance="single", shard="0"}', values: 0+3000000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: SlotwiseHotShard
        exp_alerts:
          - exp_labels: {instance: hot, shard: "1", severity: warning}
            exp_annotations:
              summary: Shard 1 gets over three times the others' commands. See HOTKEYS.

  - name: disk
    interval: 1m
    input_series:
      - {series: 'redis_rdb_last_bgsave_status{instance="failing"}', values: 1 0 0 0}
      - {series: 'redis_rdb_last_bgsave_status{instance="mended"}', values: 1 0 0 1}
      - {series: 'redis_aof_last_write_status{instance="failing"}', values: 1 1 1 1}
      - {series: 'redis_aof_last_bgrewrite_status{instance="failing"}', values: 1 0 0 0}
    alert_rule_test:
      - eval_time: 3m
        alertname: SlotwiseSaveFailed
        exp_alerts:
          - exp_labels: {instance: failing, severity: critical}
            exp_annotations:
              summary: The last snapshot failed. The log says why.
      - eval_time: 3m
        alertname: SlotwiseAofFailed
        exp_alerts:
          - exp_labels: {instance: failing, severity: critical}
            exp_annotations:
              summary: A write or a rewrite of the AOF failed. The log says why.
