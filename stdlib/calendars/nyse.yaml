# The New York Stock Exchange. Years to come follow today's rules.
zone: America/New_York
from: 1990
to: 2040
open: "09:30"
close: "16:00"

holidays:
  # On a Saturday it is not made up for, since the Friday ends the year.
  New Year's Day: {day: January 1, if_sunday: 1}
  Martin Luther King Jr. Day: {day: third Monday of January, from: 1998}
  Washington's Birthday: {day: third Monday of February}
  Good Friday: {day: Easter, offset: -2}
  Memorial Day: {day: last Monday of May}
  Juneteenth: {day: June 19, if_saturday: -1, if_sunday: 1, from: 2022}
  Independence Day: {day: July 4, if_saturday: -1, if_sunday: 1}
  Labor Day: {day: first Monday of September}
  Thanksgiving Day: {day: fourth Thursday of November}
  Christmas Day: {day: December 25, if_saturday: -1, if_sunday: 1}

  Mourning for President Nixon: 1994-04-27
  September 11 attacks: [2001-09-11, 2001-09-12, 2001-09-13, 2001-09-14]
  Mourning for President Reagan: 2004-06-11
  Mourning for President Ford: 2007-01-02
  Hurricane Sandy: [2012-10-29, 2012-10-30]
  Mourning for President George H. W. Bush: 2018-12-05
  Mourning for President Carter: 2025-01-09

early_closes:
  Day before Independence Day: {day: July 3, at: "13:00", from: 1995, except: [1996-07-03, 2002-07-03]}
  Day after Independence Day: {dates: [1996-07-05, 2002-07-05], at: "13:00"}
  Day after Thanksgiving: {day: fourth Thursday of November, offset: 1, at: "13:00", from: 1993}
  Day after Thanksgiving 1992: {dates: 1992-11-27, at: "14:00"}
  Christmas Eve: {day: December 24, at: "13:00", from: 1993}
  Christmas Eve until 1992: {day: December 24, at: "14:00", to: 1992}
  Day after Christmas: {dates: [1997-12-26, 2003-12-26], at: "13:00"}

  Snowstorm of 1994: {dates: 1994-02-11, at: "14:30"}
  Blizzard of 1996: {dates: 1996-01-08, at: "14:00"}
  Circuit breaker: {dates: 1997-10-27, at: "15:30"}
  Eve of the year 2000: {dates: 1999-12-31, at: "13:00"}
  Systems failure of 2005: {dates: 2005-06-01, at: "15:56"}

# Delays of an hour or more. Minutes of silence are left out.
late_opens:
  Systems failure of 1995: {dates: 1995-12-18, at: "10:30"}
  Blizzard of 1996: {dates: 1996-01-08, at: "11:00"}
  September 11 memorial: {dates: 2002-09-11, at: "12:00"}
