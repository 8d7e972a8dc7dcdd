"""What a column's name says about it. The first rule that matches the whole name wins.

Names are compared as lower-case words, without units in brackets: ``EEG.RawCq`` is ``eeg raw cq``.
`layout` then checks a role against the column's values.
"""

import re
from enum import Enum
from functools import lru_cache


class Role(Enum):
    """Each value is the reason that `inspect` gives."""

    SIGNAL = "a signal"
    BIOSIGNAL = "an electrode's signal"
    TIME = "a time"
    COUNTER = "a sample counter: it shows lost frames"
    ROW = "a row number"
    EVENT = "events, sent as markers"
    LABEL = "a label: its changes are sent as markers"
    KEY = "names the stream"
    IDENTITY = "an identifier"
    PRIVATE = "about the subject, so never sent"
    QUALITY = "signal quality"
    HEALTH = "the device's own state"
    BOOKKEEPING = "bookkeeping"
    AUXILIARY = "an auxiliary sensor or a derived measure, beside the electrodes"
    TEXT = "text"
    EMPTY = "empty"
    UNCHOSEN = "not among the columns asked for"


# Not channels, but not dropped unasked either.
IN_USE = (Role.TIME, Role.COUNTER, Role.EVENT, Role.LABEL, Role.KEY, Role.UNCHOSEN)

_PARTS = {
    "UNIT": r"s|secs?|seconds?|ms|msec|millis(econds)?|us|micros(econds)?|ns|nanos(econds)?",
    "CLOCK": r"unix|epoch|utc|gmt|local|system|device|sample|lsl|elapsed|relative|rel|log|event|reading",
    "THING": r"sensor|device|dev|node|entity|station|meter|machine|asset|series|host|mote|probe|statistic",
    "EVENT": r"markers?|triggers?|trig|events?|stim(ulus|ulation)?|annotations?|elements",
    "MOTION": r"acc|accel|accelerometer|gyro|gyroscope|mag|magnetometer",
    "BAND": r"delta|theta|alpha|beta|gamma|low freqs",
    "SITE": r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i) ?(z|[1-9]|10)",
}

RULES = [
    (Role.PRIVATE, r"(subject|subj|patient|participant|person|user)( ?(id|name|no|number|code|identifier))?"),
    (Role.PRIVATE, r"(first|last|full|sur) ?name|.*birth.*|dob|sex|gender|age|mrn"),
    (Role.BOOKKEEPING, r"event (date|duration)|marker ?type"),
    (Role.BOOKKEEPING, r"year|month|day|hour|minute|weekday|time ?zone|tz"),
    (Role.TIME, r".*time ?stamp.*|(CLOCK ?)*(times?|date|date ?time|ts)( (UNIT|CLOCK|\d+ ?hz))*"),
    (Role.TIME, r"(t |elapsed |epoch |unix )?UNIT|t|unix|epoch|elapsed|zeit|datum"),
    (Role.TIME, r"last (changed|updated|seen)( ts)?"),
    (Role.COUNTER, r"(eeg |sample |frame |packet |package )?counter|f ?cnt"),
    (Role.COUNTER, r"seq(uence)?( (no|num|number|id))?"),
    (Role.COUNTER, r"(sample|frame|packet|package|pkt) ?(index|idx|num|number|no|nr|id|count)( channel)?"),
    (Role.ROW, r"index|idx|(row|record|entry)( ?(id|no|num|number|index))?"),
    (Role.QUALITY, r"(eeg )?(raw ?)?(cq|eq|hsi)( .*)?|.* cq|.*(contact|signal) ?quality.*|quality"),
    (Role.QUALITY, r"(eeg |mot )?interpolated.*|head ?band ?on|is good.*|validation( indicator)?"),
    (Role.QUALITY, r"impedance.*|poor ?signal.*|(eeg )?raw ?(signal ?)?quality"),
    (Role.QUALITY, r"SITE quality|touching forehead"),
    (Role.HEALTH, r"(.* )?batt(ery)?( ?(ok|low|level|percent|pct|state|status|m ?v|\d))?"),
    (Role.HEALTH, r"(.* )?(rssi|snr|lqi|link ?quality|uptime( sec)?|heap|fw ?buffer ?size|fw ?clock ?time)"),
    (Role.HEALTH, r"wifi .*|update .*|mqtt count"),
    (Role.BOOKKEEPING, r"(not used|other|reserved|unused)( \d+)?|mot counter.*|table|version|crc"),
    (Role.BOOKKEEPING, r"sync( signal)?|func (id|value)"),
    (Role.BOOKKEEPING, r"checksum|protocol|qos|retain|payloadlen|sampl(e|ing) (rate|frequency)|srate"),
    (Role.BOOKKEEPING, r"units?|unit of measurement|sub ?type|message type|f ?port"),
    (Role.BOOKKEEPING, r"(message|msg|request|trace|transaction|correlation) ?id"),
    (Role.EVENT, r"(eeg |event |hardware ?)*EVENT ?(channel|index|value ?(int)?|hardware|code|id|type|\d+)?"),
    (Role.EVENT, r"sti ?\d+|status|blink|jaw ?clench"),
    (Role.LABEL, r"(.* )?(labels?|class)|target|condition|(sleep )?stage|trial|task|activity|(is )?anomaly"),
    (Role.LABEL, r"change ?point|eye ?(detection|state)|eyes( (open|closed))?|state|fault|attack|session"),
    (Role.KEY, r"THING( ?(id|name|no|number|eui))?|topic|measurement|field|metric|variable|parameter|model"),
    (Role.KEY, r"key|mac( address)?|friendly name|tag ?(name|id)|unit (id|no|number)"),
    (Role.IDENTITY, r"(.* )?(id|uuid|uid)|channel|name|tag|type|location|site|room|serial( (no|number))?"),
    (Role.TEXT, r"comments?|notes?|remarks?|description|message"),
    (Role.AUXILIARY, r"(mot|pm|pow|fe|mc) .*|MOTION ?([xyz]|channel.*|\d)|(analog|digital) channel.*"),
    (Role.AUXILIARY, r"aux( (left|right|\d+))?|ppg.*|optics.*|heart rate|[xyz] value|drl ?ref.*"),
    (Role.AUXILIARY, r"BAND (absolute|relative|session score).*|notch filtered eeg.*|mellow|concentration"),
    (Role.BIOSIGNAL, r"(eeg|exg|emg|ecg|eog).*|(raw|BAND) SITE|SITE value"),
    (Role.BIOSIGNAL, r"(fp|af|ft|fc|tp|cp|po) ?(z|[1-9]|10)|[fcpo]z|o[12]"),
]  # fmt: skip
_COMPILED = [
    (role, re.compile(re.sub("[A-Z]{2,}", lambda part: f"({_PARTS[part[0]]})", pattern)))
    for role, pattern in RULES
]

# These are counters only if their values count.
MAYBE_COUNTER = re.compile(
    r"n|i|k|no|nr|num|number|count|cnt|samples?|frame|packet|pkt|tick|step|scan|level 0|unnamed \d+|"
)
# In a long log, this column holds the readings, though some of them are words.
VALUE = re.compile(r"value|val|state|reading|payload")


def words(name: str) -> str:
    """A name as lower-case words.

    >>> words("EEG.RawCq"), words("Time (ms)")
    ('eeg raw cq', 'time')
    """
    name = re.sub(r"\(.*?\)|\[.*?\]", " ", name)
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


@lru_cache(maxsize=8192)
def role_of(name: str) -> Role:
    """The role that a name suggests.

    >>> role_of("Sample Index").name, role_of("EEG.AF3").name, role_of("Accelerometer1RMS").name
    ('COUNTER', 'BIOSIGNAL', 'SIGNAL')
    """
    role = _by_rules(name[-128:])
    if role is Role.SIGNAL and "." in name:  # A nested field, such as uplink.f_cnt
        inner = _by_rules(name[-128:].rpartition(".")[2])
        return inner if inner in (Role.COUNTER, Role.BOOKKEEPING) else role
    return role


def _by_rules(name: str) -> Role:
    spelled = words(re.sub("^I?ED_", "", name))  # Emotiv's SDK puts this before every name.
    return next((role for role, pattern in _COMPILED if pattern.fullmatch(spelled)), Role.SIGNAL)
