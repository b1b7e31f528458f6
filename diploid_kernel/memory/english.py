"""What search knows of English. Other languages are searched as they are written."""

import re

_STOP_WORDS = """
a about above after again all also am an and any anything are aren as at be because been before being below between
both but by can could couldn did didn do does doesn doing don done down during each either else ever for from had hadn
has hasn have haven having he her here hers herself him himself his how i if in into is isn it its itself just many me
might more most much must my myself no nor not of off on once only onto or other our ours ourselves out over own please
same shall she should shouldn so some something such than that the their theirs them themselves then there these they
this those through to too under until up upon us very was wasn we were weren what when where whether which while who
whom whose why will with would wouldn yes yet you your yours yourself
"""

# A stemmer only strips endings. Forms that are also common words of their own (left, saw, rose) are not here.
_IRREGULAR = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
child children, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk,
drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown,
foot feet, forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes,
grow grew grown, hang hung, hear heard, hide hid hidden, hold held, index indices, keep kept, know knew known, lead led,
learn learnt, lend lent, lose lost, make made, man men, matrix matrices, mean meant, meet met, mouse mice, pay paid,
person people, ride rode ridden, run ran, say said, see seen, seek sought, sell sold, send sent, shoot shot, show shown,
sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck,
swim swam swum, take took taken, teach taught, tell told, think thought, throw threw thrown, tooth teeth,
understand understood, wake woke woken, wear wore worn, win won, woman women, write wrote written, analysis analyses
"""

# Words that turn up in talk about any task, so that sharing one says little.
COMMON_WORDS = """
add answer ask back bad best better big call cell change check code column come compute continue create data dataset day
describe different end error example explain file find first fix function get give go good great hello help hi idea keep
kind know last let like line list little load long look lot make mean model name need new next note notebook now number
ok okay old one open part people plot point print problem project put python question read really remember reply result
right row run save say see set short show small start still summarise summarize sure table take tell test thank thing
think three time today try two type use user value variable want way week well word work write year
"""

STOP_WORDS = frozenset(_STOP_WORDS.split())
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_CORRECTION = re.compile(
    r"\b(correct(ion|ed)|updated?|actually|instead|no longer|any ?more|(is|are) now|changed|moved|renamed|switched)\b"
)


def says_correction(text: str) -> bool:
    return bool(_CORRECTION.search(text[:400].lower()))
