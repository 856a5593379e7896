"""What the machine-wide service has that a user's has not: an account, privileges and a sandbox."""

from pathlib import Path

from isotop._base import directories

#: Root could write to other processes' memory through /proc. This account can only read.
ACCOUNT = "isotop-recorder"
UNIT_DIRECTORY = Path("/etc/systemd/system")
#: With these, the ordinary recorder and its child use the machine's directories.
ENVIRONMENT = {
    **{f"XDG_{kind.upper()}_HOME": str(home) for kind, home in directories.SYSTEM_HOMES.items()},
    "PYTHONNOUSERSITE": "1",
}

#: Others' /proc/PID/io takes both, and Docker's names take the first.
_CAPABILITIES = "CAP_DAC_READ_SEARCH CAP_SYS_PTRACE"
#: Left out: MemoryDenyWriteExecute, as the carving child compiles; RemoveIPC, as the tip in
#: /dev/shm must outlive a kill; and what would hide the machine, such as PrivateUsers,
#: PrivateNetwork, ProtectProc and ProcSubset.
SETTINGS = (
    f"User={ACCOUNT}",
    f"Group={directories.SYSTEM_READERS}",
    "UMask=0027",
    "StateDirectory=isotop",
    "StateDirectoryMode=0750",
    "CacheDirectory=isotop",
    "CacheDirectoryMode=0700",
    f"AmbientCapabilities={_CAPABILITIES}",
    f"CapabilityBoundingSet={_CAPABILITIES}",
    "NoNewPrivileges=yes",
    "SystemCallArchitectures=native",
    "SystemCallFilter=@system-service",
    "SystemCallFilter=~@privileged @network-io @keyring @aio process_vm_readv process_vm_writev",
    "SystemCallErrorNumber=EPERM",
    "IPAddressDeny=any",
    "ProtectSystem=strict",
    "ReadOnlyPaths=/run",  # which ProtectKernelTunables would leave writable
    "ProtectHome=read-only",
    "PrivateTmp=yes",
    "PrivateDevices=yes",
    "PrivateIPC=yes",
    "ProtectClock=yes",
    "ProtectControlGroups=yes",
    "ProtectHostname=yes",
    "ProtectKernelLogs=yes",
    "ProtectKernelModules=yes",
    "ProtectKernelTunables=yes",
    "LockPersonality=yes",
    "RestrictAddressFamilies=none",
    "RestrictNamespaces=yes",
    "RestrictRealtime=yes",
    "RestrictSUIDSGID=yes",
    "LimitCORE=0",
)
