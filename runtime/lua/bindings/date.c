#include "lua/bindings/date.h"

#include "calendar/calendar.h"
#include "lua/bindings/options.h"
#include "lua/errors.h"

#define ZONE_CLASS "ration.Zone"
#define CALENDAR_CLASS "ration.Calendar"

static Day check_day(lua_State *L, int index) {
    Day day = luaL_checkinteger(L, index);
    if (day < MIN_DAY || day > MAX_DAY)
        raise_invalid_input(L, "the date is outside the years 1 to 9999");
    return day;
}

static Time check_seconds(lua_State *L, int index) {
    lua_Integer seconds = luaL_checkinteger(L, index);
    if (seconds < MIN_DAY * (DAY / SECOND) || seconds >= (MAX_DAY + 1) * (DAY / SECOND))
        raise_invalid_input(L, "the time is outside the years 1 to 9999");
    return seconds * SECOND;
}

static int get_start_time(lua_State *L) {
    lua_pushinteger(L, vm_get(L)->host.started_at / SECOND);
    return 1;
}

static int get_run_zone(lua_State *L) {
    lua_pushstring(L, vm_get(L)->host.zone);
    return 1;
}

static int push_day_or_nil(lua_State *L, bool is_valid, const Day *day) {
    if (is_valid)
        lua_pushinteger(L, *day);
    else
        lua_pushnil(L);
    return 1;
}

static int convert_parts_to_day(lua_State *L) {
    Day day;
    DayParts parts = {luaL_checkinteger(L, 1), luaL_checkinteger(L, 2), luaL_checkinteger(L, 3)};
    return push_day_or_nil(L, day_from_parts(parts, &day), &day);
}

static int convert_day_to_parts(lua_State *L) {
    Day day = check_day(L, 1);
    DayParts parts = day_to_parts(day);
    lua_pushinteger(L, parts.year);
    lua_pushinteger(L, parts.month);
    lua_pushinteger(L, parts.day);
    lua_pushinteger(L, day_get_weekday(day));
    return 4;
}

static int parse_day(lua_State *L) {
    Day day;
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    return push_day_or_nil(L, length == strlen(text) && day_parse(text, &day), &day);
}

static int format_day(lua_State *L) {
    lua_pushstring(L, day_format(check_day(L, 1)).text);
    return 1;
}

static GTimeZone **check_zone(lua_State *L) {
    return luaL_checkudata(L, 1, ZONE_CLASS);
}

static int new_zone(lua_State *L) {
    const char *name = check_string_value(L, 1, "a time zone");
    GTimeZone **zone = class_push(L, ZONE_CLASS, sizeof(GTimeZone *), 0);
    if (!(*zone = zone_find(name)))
        raise_invalid_input(L, "unknown time zone `%s`; use a name such as America/New_York, UTC or +02:00",
                            name);
    return 1;
}

static int release_zone(lua_State *L) {
    g_clear_pointer(check_zone(L), g_time_zone_unref);
    return 0;
}

static int get_utc_offset(lua_State *L) {
    GTimeZone *zone = *check_zone(L);
    Time time = check_seconds(L, 2);
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, time / SECOND);
    lua_pushinteger(L, zone_get_offset(zone, time) / SECOND);
    lua_pushstring(L, g_time_zone_get_abbreviation(zone, interval));
    return 2;
}

static int convert_local_to_utc(lua_State *L) {
    lua_pushinteger(L, zone_local_to_utc(*check_zone(L), check_seconds(L, 2)) / SECOND);
    return 1;
}

static Calendar **check_calendar(lua_State *L) {
    return luaL_checkudata(L, 1, CALENDAR_CLASS);
}

static int new_calendar(lua_State *L) {
    const char *name = check_string_value(L, 1, "the name of a calendar");
    Calendar **calendar = class_push(L, CALENDAR_CLASS, sizeof(Calendar *), 0);
    Error *error = NULL;
    if (!(*calendar = calendar_load(vm_get(L)->host.config, name, &error)))
        errors_raise(L, error);
    return 1;
}

static int release_calendar(lua_State *L) {
    g_clear_pointer(check_calendar(L), calendar_free);
    return 0;
}

static int get_day_at_time(lua_State *L) {
    lua_pushinteger(L, day_from_time(calendar_get_zone(*check_calendar(L)), check_seconds(L, 2)));
    return 1;
}

static int get_trading_hours(lua_State *L) {
    TradingDay day;
    Error *error = NULL;
    if (!calendar_get_day(*check_calendar(L), check_day(L, 2), &day, &error))
        errors_raise(L, error);
    lua_pushboolean(L, day.is_open);
    lua_pushstring(L, day.name);
    lua_pushinteger(L, day.open / SECOND);
    lua_pushinteger(L, day.close / SECOND);
    lua_pushboolean(L, day.closes_early);
    return 5;
}

static int advance_trading_days(lua_State *L) {
    Day day = check_day(L, 2);
    Error *error = NULL;
    if (!calendar_advance(*check_calendar(L), &day, luaL_checkinteger(L, 3), &error))
        errors_raise(L, error);
    lua_pushinteger(L, day);
    return 1;
}

int luaopen_ration_date_core(lua_State *L) {
    static const luaL_Reg ZONE_METHODS[] = {
        {"offset", get_utc_offset}, {"first_showing", convert_local_to_utc}, {"__gc", release_zone}, {0}};
    static const luaL_Reg CALENDAR_METHODS[] = {{"day_at", get_day_at_time},
                                                {"hours", get_trading_hours},
                                                {"advance", advance_trading_days},
                                                {"__gc", release_calendar},
                                                {0}};
    static const luaL_Reg FUNCTIONS[] = {
        {"started", get_start_time},
        {"from_parts", convert_parts_to_day},
        {"to_parts", convert_day_to_parts},
        {"from_text", parse_day},
        {"to_text", format_day},
        {"zone", new_zone},
        {"calendar", new_calendar},
        {"run_zone", get_run_zone},
        {0},
    };
    class_define(L, ZONE_CLASS, ZONE_METHODS);
    class_define(L, CALENDAR_CLASS, CALENDAR_METHODS);
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
