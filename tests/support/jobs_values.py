"""Entries of `jobs`, and the schedules and time zones that a CronJob takes or refuses."""

FULL_JOB = {
    "entrypoint": "python main.py --day 'last monday'",
    "runtimeEnv": {"pip": ["tally==1.0"], "env_vars": {"MODE": "yes"}},
    "files": {"main.py": "print('{{ a }} $HOME')\n"},
    "entrypointResources": {"CPU": 0.5, "memory": "256Mi"},
    "metadata": {"team": "010"},
    "retries": 2,
    "priority": -3,
    "timeoutMinutes": 1.5,
    "schedule": "0 2 * * mon-fri",
    "timeZone": "Europe/Berlin",
    "concurrencyPolicy": "Replace",
    "suspend": True,
    "keepRuns": 0,
}

GOOD_SCHEDULES = [
    *("* * * * *", "*/15 0-6,22-23 1 JAN-jun SUN", "5/10 * ? * ?", " 0  2 * * * ", "00 +2 * * 0-6"),
    *("1,,2, * * * *", "*/90 * * * *", "*-5 * * * *", "0 0 31 * *", "0\t2 * * *"),
    *("@hourly", "@midnight", "@annually", "@every 1h30m", "@every .5h"),
]
BAD_SCHEDULES = [
    *("* * * *", "* * * * * *", "60 * * * *", "* 24 * * *", "* * 0 * *", "* * * 13 *", "* * * * 7"),
    *("*/0 * * * *", "*/ * * * *", "1/2/3 * * * *", "1-2-3 * * * *", "5-1 * * * *", "-1 * * * *"),
    *("* * L * *", "* * * * 1#2", "H * * * *", "* * * * monday", "* * * * fri-sun", "٣ * * * *"),
    *("@reboot", "@Daily", "@daily ", "@every 1d", "@every 5", "CRON_TZ=UTC 0 2 * * *", "daily"),
    " ",
]
GOOD_ZONES = ["UTC", "Etc/GMT+1", "Asia/Kolkata", "America/Argentina/Buenos_Aires"]
BAD_ZONES = ["Local", "Europe/Berlin ", "+01:00", "../UTC", "Europe/", "Central European Time"]
