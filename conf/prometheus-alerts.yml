# Alert rules for the sidecar's /metrics. They expect it to be scraped as job="gpu-report".
groups:
  - name: gpu-report
    rules:
      - alert: GpuReportDown
        expr: up{job="gpu-report"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The sidecar does not answer, so utilisation is not being recorded.
      - alert: GpuReportClusterUnreachable
        expr: gpu_report_cluster_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} does not answer, and the dashboard shows stale data."
      - alert: GpuReportSyncFailing
        expr: >
          increase(gpu_report_sync_failures_total[15m]) > 0
          unless time() - gpu_report_last_sync_timestamp_seconds < 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The ledger is not being reconciled with Slurm. The sidecar's log says why.
      - alert: GpuReportRecordingFailing
        expr: gpu_report_recording_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The state directory cannot be written.
      - alert: ManyGpusUnavailable
        expr: sum by (cluster) (gpu_report_gpus{status="unavailable"}) / sum by (cluster) (gpu_report_gpus) > 0.25
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the GPUs of {{ $labels.cluster }} are idle, and no job can have them."
      - alert: GpuHeldButIdle
        expr: gpu_report_gpu_holder and on (cluster, node, index) gpu_report_gpu_utilisation_ratio < 0.05
        for: 2h
        labels: {severity: info}
        annotations:
          summary: "Job {{ $labels.job_id }} of {{ $labels.user }} has left {{ $labels.node }}:{{ $labels.index }} idle for two hours."

      - alert: GpuSick
        expr: gpu_report_gpu_fault == 1
        labels: {severity: warning}
        annotations:
          summary: "The health checker has found a fault of the kind {{ $labels.kind }} on {{ $labels.node }}."
