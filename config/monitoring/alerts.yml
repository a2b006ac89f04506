# Alerts for slotwise. The thresholds are starting points. After a change, run:
#   promtool test rules alerts.test.yml
groups:
  - name: slotwise
    rules:
      - alert: SlotwiseDown
        expr: up{job="slotwise"} == 0 or redis_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: It does not answer. If it runs, /readyz says why.

      # A server that may evict any key is meant to be full.
      - alert: SlotwiseNearMaxmemory
        expr: |
          redis_memory_used_bytes / (redis_memory_max_bytes > 0) > 0.9
          unless on (job, instance) redis_instance_info{maxmemory_policy=~"allkeys-.*"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: It has used {{ $value | humanizePercentage }} of maxmemory, and may refuse writes.

      - alert: SlotwiseNearHostMemory
        expr: redis_memory_used_rss_bytes / redis_total_system_memory_bytes > 0.9
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: It holds {{ $value | humanizePercentage }} of the host's memory.

      - alert: SlotwiseCommandRateSurge
        expr: |
          rate(redis_commands_processed_total[5m]) > 1000
          and rate(redis_commands_processed_total[5m])
            > 3 * rate(redis_commands_processed_total[1h] offset 15m)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: It runs {{ $value | humanize }} commands a second, over three times the last hour's.

      - alert: SlotwiseErrorRateHigh
        expr: |
          (rate(redis_total_error_replies[5m]) > 1)
            > 0.05 * rate(redis_commands_processed_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: It gives {{ $value | humanize }} errors a second. See redis_errors_total.

      # The length stops at slowlog-max-len, while the ids go on.
      - alert: SlotwiseSlowLogGrowing
        expr: delta(redis_slowlog_last_id[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commands keep being slow. See SLOWLOG GET.

      - alert: SlotwiseReplicaLagging
        expr: |
          redis_master_repl_offset - on (job, instance) group_right ()
            redis_connected_slave_offset_bytes{slave_state="online"} > 64 * 1024 * 1024
          or redis_connected_slave_lag_seconds{slave_state="online"} > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The replica {{ $labels.slave_ip }}:{{ $labels.slave_port }} is behind.

      - alert: SlotwiseReplicaCutOff
        expr: redis_master_link_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: It is not in step with {{ $labels.master_host }}:{{ $labels.master_port }}.

      # A shard's commands against the mean of the other shards'.
      - record: slotwise:shard_commands:rate5m
        expr: rate(slotwise_shard_commands_total[5m])
      - alert: SlotwiseHotShard
        expr: |
          slotwise:shard_commands:rate5m > 10000
          and slotwise:shard_commands:rate5m > 3 * (
            (sum without (shard) (slotwise:shard_commands:rate5m)
              - ignoring (shard) group_right () slotwise:shard_commands:rate5m)
            / ignoring (shard) group_left ()
              (count without (shard) (slotwise:shard_commands:rate5m) - 1 > 0)
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} gets over three times the others' commands. See HOTKEYS.

      - alert: SlotwiseSaveFailed
        expr: redis_rdb_last_bgsave_status == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The last snapshot failed. The log says why.

      - alert: SlotwiseAofFailed
        expr: redis_aof_last_write_status == 0 or redis_aof_last_bgrewrite_status == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A write or a rewrite of the AOF failed. The log says why.
