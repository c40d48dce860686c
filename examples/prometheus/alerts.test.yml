# Each box below has the faults that its name says, and `healthy` has none. All stand for an hour.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="healthy", job="smr-edge"}', values: 1x60}
      - {series: 'smr_scanning{instance="healthy"}', values: 1x60}
      - {series: 'smr_cycles_total{instance="healthy"}', values: 0+600x60}
      - {series: 'smr_overruns_total{instance="healthy"}', values: 0+1x60}
      - {series: 'smr_link_up{instance="healthy", device="plc"}', values: 1x60}
      - {series: 'smr_channel_good{instance="healthy", channel="flow"}', values: 1x57 0x2}
      - {series: 'smr_journal_up{instance="healthy"}', values: 1x60}
      - {series: 'smr_autonomous{instance="healthy"}', values: 1x60}
      - {series: 'smr_state{instance="healthy", state="shutdown"}', values: 0x60}
      - {series: 'smr_state{instance="healthy", state="hold"}', values: 0x50 1x9}
      - {series: 'smr_alarm_active{instance="healthy", name="wear:pump", priority="low"}', values: 1x60}
      - {series: 'smr_margin_status{instance="healthy", margin="fuel", status="exceeded"}', values: 0x60}
      - {series: 'smr_cycle_timestamp_seconds{instance="healthy"}', values: 1000+60x60}
      - {series: 'smr_mqtt_sent_timestamp_seconds{instance="healthy"}', values: 990+60x60}

      - {series: 'up{instance="silent", job="smr-edge"}', values: 0x60}
      - {series: 'smr_scanning{instance="hung"}', values: 0x60}
      - {series: 'smr_cycles_total{instance="late"}', values: 0+600x60}
      - {series: 'smr_overruns_total{instance="late"}', values: 0+30x60}
      - {series: 'smr_link_up{instance="cut off", device="plc"}', values: 0x60}
      - {series: 'smr_channel_good{instance="cut off", channel="flow"}', values: 0x60}
      - {series: 'smr_channel_good{instance="dead sensor", channel="flow"}', values: 0x60}
      - {series: 'smr_margin_status{instance="dead sensor", margin="fuel", status="unknown"}', values: 1x60}
      - {series: 'smr_journal_up{instance="full disk"}', values: 0x60}
      - {series: 'smr_state{instance="held", state="hold"}', values: 1x60}
      - {series: 'smr_state{instance="leak", state="shutdown"}', values: 1x60}
      - {series: 'smr_autonomous{instance="leak"}', values: 1x60}
      - {series: 'smr_alarm_active{instance="leak", name="accident:leak", priority="high"}', values: 1x60}
      - {series: 'smr_state{instance="hot, advisory", state="run_back"}', values: 1x60}
      - {series: 'smr_autonomous{instance="hot, advisory"}', values: 0x60}
      - {series: 'smr_margin_status{instance="hot, advisory", margin="fuel", status="exceeded"}', values: 1x60}
      - {series: 'smr_state{instance="standby", state="run_back"}', values: 1x60}
      - {series: 'smr_autonomous{instance="standby"}', values: 0x60}
      - {series: 'smr_following{instance="standby"}', values: 1x60}
      - {series: 'smr_cycle_timestamp_seconds{instance="no uplink"}', values: 1000+60x60}
      - {series: 'smr_mqtt_sent_timestamp_seconds{instance="no uplink"}', values: 990x60}

    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {labels: '{alertname="SmrEdgeDown", instance="silent"}', value: 1}
          - {labels: '{alertname="SmrEdgeScanStopped", instance="hung"}', value: 1}
          - {labels: '{alertname="SmrEdgeScanLate", instance="late"}', value: 1}
          - {labels: '{alertname="SmrEdgeLinkDown", instance="cut off"}', value: 1}
          - {labels: '{alertname="SmrEdgeChannelNotGood", instance="dead sensor"}', value: 1}
          - {labels: '{alertname="SmrEdgeMarginUnknown", instance="dead sensor"}', value: 1}
          - {labels: '{alertname="SmrEdgeJournalFailing", instance="full disk"}', value: 1}
          - {labels: '{alertname="SmrEdgeLongHold", instance="held"}', value: 1}
          - {labels: '{alertname="SmrEdgeFallback", instance="leak"}', value: 1}
          - {labels: '{alertname="SmrEdgeHighAlarm", instance="leak"}', value: 1}
          - {labels: '{alertname="SmrEdgeFallbackAdvised", instance="hot, advisory"}', value: 1}
          - {labels: '{alertname="SmrEdgeMarginExceeded", instance="hot, advisory"}', value: 1}
          - {labels: '{alertname="SmrEdgeMqttBehind", instance="no uplink"}', value: 1}
