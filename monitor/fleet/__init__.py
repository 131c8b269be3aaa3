"""Replicas that share the work through Kafka and give one answer. A single replica never loads it.

    inputs ─ forwarder ─▶ NAME-ledger ─ share ─▶ NAME-sums: changes ─ inbox ─▶ leader
                                                                                 │
                       snapshot ◀─ merged ◀─ mirror ─ NAME-sums: values ◀────────┘

Consumer groups only say who should work. That no two replicas count an event rests on the
transactional ids and on the offsets in the ledger, so a replica that is wrong about its
assignment wastes effort and nothing else.
"""
