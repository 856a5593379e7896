"""What cgroup v2 lets anyone read: each unit's CPU time, disk traffic and kills."""
