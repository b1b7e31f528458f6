"""Records notebooks/review.ipynb again: `python tests/support/record_review.py`. No model answers."""

from record_analysis import NOTEBOOK, python, record

JUDGE = "Judge this message, which is held. Begin with the one word APPROVE or REJECT, then give your reason.\n\n"
REPLIES = {
    "Does the new checkout": [
        python('visits.groupby("checkout")["bought"].mean().round(3).to_dict()'),
        ("say", "Yes. The new checkout converts **10.4%** of visits, and the old one 6.0%."),
    ],
    f"{JUDGE}#5": [
        python('pd.crosstab(visits["checkout"], visits["device"]).to_dict()'),
        ("say", "REJECT. The new checkout got mostly desktop visits, which buy more anyway. Compare within devices."),
    ],
    "Your message was turned down": [
        python('rates = visits.groupby(["device", "checkout"])["bought"].mean().unstack()\nprint(rates.round(3))'),
        (
            "say",
            "No. On desktops it converts **12%** against the old one's 14%, and on phones **4%** against 4%. "
            "It only looked better because it got four times as many desktop visits.",
        ),
    ],
    f"{JUDGE}#8": [("say", "APPROVE. It now compares like with like.")],
    "What should we do": [
        ("say", "Keep the old checkout, and run the test again with 50% of each device on each side.")
    ],
    f"{JUDGE}#14": [("say", "APPROVE. A balanced test settles it.")],
}

if __name__ == "__main__":
    record(NOTEBOOK.with_name("review.ipynb"), REPLIES)
