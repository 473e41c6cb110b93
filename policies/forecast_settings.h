/* The params of `forecast`, and the clock that they set. */
#ifndef POLICIES_FORECAST_SETTINGS_H
#define POLICIES_FORECAST_SETTINGS_H

#include "forecast_history.h"

#define LOOK_HORIZONS 4

static const OrcaParam params[] = {
    {"target", ORCA_PARAM_NUMBER, "0.95", "the busy share at the highest demand that it expects",
     0.01, 1, NULL},
    {"margin", ORCA_PARAM_NUMBER, "2", "headroom, in standard deviations of the forecast's error",
     0, 100, NULL},
    {"horizon", ORCA_PARAM_DURATION, "1h", "a new size is planned to last up to four of these", 1,
     864000, NULL},
    {"cycle", ORCA_PARAM_DURATION, "1d", "the period to learn; seven make a week", 1, 1e9, NULL},
    {"pause-price", ORCA_PARAM_NUMBER, "5",
     "what a second of pause or catching up costs, in seconds of running the job", 0, 1e6, NULL},
    {"catch-up", ORCA_PARAM_DURATION, "10m", "the time to clear a backlog in", 1, 864000, NULL},
    {"history", ORCA_PARAM_FILE, "", "the input before the run, as rows of time,value", 0, 0, NULL},
    {"holidays", ORCA_PARAM_TEXT, "", "dates that are like a weekend: 2025-12-25,2026-01-01", 0, 0,
     NULL},
    {"timezone", ORCA_PARAM_TEXT, "", "of its days, such as Europe/Paris; else UTC", 0, 0, NULL},
    {0},
};

typedef struct {
    double target;
    double margin;
    int64_t look_ns;
    double pause_price;
    double catch_up_s;
    double poll_s;
    const char *zone;
    Calendar calendar;
    History history;
} Settings;

static inline void read_settings(Orca *orca)
{
    Settings *settings = orca->state;

    *settings = (Settings){
        .target = orca_param(orca, "target")->number,
        .margin = orca_param(orca, "margin")->number,
        .look_ns = LOOK_HORIZONS * orca_param(orca, "horizon")->ns,
        .pause_price = orca_param(orca, "pause-price")->number,
        .catch_up_s = orca_param(orca, "catch-up")->number,
        .zone = orca_param(orca, "timezone")->text,
        .calendar.slot_s = orca_param(orca, "cycle")->number / SLOTS,
    };
    calendar_read_holidays(orca, &settings->calendar);
    history_read(orca, &settings->history);
}

/* A run with no date is taken to follow its history. */
static inline double calendar_s(Orca *orca, int64_t time_ns)
{
    const Settings *settings = orca->state;
    double date_s = orca_date(orca, settings->zone);

    if (date_s >= 0)
        return fmax(0, date_s + (double)(time_ns - orca_now(orca)) / ORCA_SECOND);
    return history_end_s(&settings->history) + (double)time_ns / ORCA_SECOND;
}

#endif
