"""Eight kinds of model that analysts often build. docs/recipes.md explains each layout."""

import numpy as np

from workbooks.page import Page

PLACES = [
    (50, 50, 0),
    (20, 80, 4),
    (35, 92, 3),
    (70, 85, 5),
    (88, 64, 3),
    (80, 22, 6),
    (55, 10, 2),
    (18, 30, 5),
    (8, 55, 3),
]
NEEDED = [(2, 2, 2, 2, 2, 1, 1), (1, 1, 2, 2, 2, 2, 1), (1, 1, 1, 1, 1, 1, 1)]
RATES = [118, 124, 131, 137, 142, 150, 163]
STEPS = [[(1, 3), (2, 6), (3, 2)], [(2, 5), (1, 4), (3, 7)], [(3, 4), (1, 6), (2, 3)], [(1, 5), (3, 3), (2, 4)]]
"""For each job and step: the machine, and the hours."""
ASSETS = np.random.default_rng(7).uniform((0.03, 0.4, 0.08), (0.12, 1.5, 0.3), (12, 3)).round(3)
"""The expected return, the beta, and the asset's own risk."""
TASKS = [
    ("Survey", 2, 1, 0),
    ("Strip out", 3, 3, 1, 1),
    ("Roof", 4, 2, 0, 1),
    ("Drains", 3, 2, 1, 1),
    ("Wiring", 4, 0, 2, 2),
    ("Plumbing", 3, 1, 2, 2, 4),
    ("Windows", 2, 2, 1, 3),
    ("Plaster", 3, 3, 0, 5, 6),
    ("Yard", 4, 2, 0, 4),
    ("Fit out", 2, 1, 3, 7, 8),
]
"""The name, the days, the builders and the fitters needed, and up to two tasks that must end first."""
CREWS = 4, 3
DEMAND = [60, 100, 140, 200, 120, 80, 0, 40, 160, 180, 90, 110]


def van_routes(page: Page) -> None:
    page.begin(
        "Van Routes",
        "Routes for three vans",
        "The stops are one list. A number above 8 is a return to the depot, where the next van starts.",
    )
    page.row("A5", ["Van capacity", 13], "right plain")
    page.row("A6", ["Distance"], "right")
    page.row("B6", ["=SUM(E10:E20)"], "fitness", "0.0")
    page.row("A8", ["Stop", "Place", "x", "y", "Leg", "Load"], "header")
    page.column("A10", range(1, 11), "gene")
    page.column("B9", [0, *["=IF(A{r}>8,0,A{r})"] * 10, 0])
    page.block("C9", [["=INDEX($I$9:$I$17,B{r}+1)", "=INDEX($J$9:$J$17,B{r}+1)"]] * 12)
    page.column("E10", [f"=SQRT((C{r}-C{r - 1})^2+(D{r}-D{r - 1})^2)" for r in range(10, 21)], digits="0.0")
    page.column("F9", [0, *(f"=IF(B{r}=0,0,F{r - 1}+INDEX($K$9:$K$17,B{r}+1))" for r in range(10, 20))])
    page.row("H8", ["Place", "x", "y", "Demand"], "header")
    page.block("H9", [(number, *place) for number, place in enumerate(PLACES)])
    page.chart("A22", "path", "The routes", ("x", "y"), [("Route", "C9:C20", "D9:D20")])
    page.model = {"minimize": "B6", "order": "A10:A19", "subject_to": "F10:F19<=B5"}


def roster(page: Page) -> None:
    page.begin(
        "Roster",
        "A week's roster",
        "Each cell is an early, late or night shift, or a day off. Nobody works an early shift after a night.",
    )
    page.row("A5", ["Cost"], "right")
    page.row("B5", ["=SUMPRODUCT(I8:I14,K8:K14)"], "fitness", "#,##0")
    page.row("A7", ["", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun", "Shifts", "Short rests", "Day rate"], "header")
    page.column("A8", [f"Nurse {number}" for number in range(1, 8)], "right plain")
    page.block("B8", [["OFF"] * 7] * 7, "gene")
    page.block(
        "I8", [['=7-COUNTIF(B{r}:H{r},"OFF")', '=COUNTIFS(B{r}:G{r},"N",C{r}:H{r},"E")', rate] for rate in RATES]
    )
    page.row("A16", ["On duty"], "right")
    page.block(
        "A17",
        [[shift, *(f"=COUNTIF({day}$8:{day}$14,$A{{r}})" for day in "BCDEFGH")] for shift in "ELN"],
        "right plain",
    )
    page.row("A21", ["Needed"], "right")
    page.block("A22", [[shift, *needed] for shift, needed in zip("ELN", NEEDED)], "right plain")
    rules = ["B17:H19>=B22:H24", "I8:I14<=5", "J8:J14=0"]
    page.model = {"minimize": "B5", "group": "B8:H14=E,L,N,OFF", "subject_to": rules}


def job_shop(page: Page) -> None:
    page.begin(
        "Job Shop",
        "Four jobs on three machines",
        "Each job is listed once for each step. A step starts when its job and its machine are both free.",
    )
    page.row("A5", ["All done at"], "right")
    page.row("B5", ["=MAX(F8:F19)"], "fitness")
    page.row("A7", ["Job", "Step", "Machine", "Hours", "Start", "End"], "header")
    page.column("A8", [job for job in range(1, 5) for _ in range(3)], "gene")
    for r in range(8, 20):
        free = (f"_xlfn.MAXIFS(F$7:F{r - 1},{x}$7:{x}{r - 1},{x}{r})" for x in "AC")
        looked_up = (f"=INDEX({table},A{r},B{r})" for table in ("$I$8:$K$11", "$I$14:$K$17"))
        page.row(f"B{r}", [f"=COUNTIF(A$7:A{r},A{r})", *looked_up, f"=MAX({','.join(free)})", f"=E{r}+D{r}"])
    for top, title, part in ((7, "Machine", 0), (13, "Hours", 1)):
        page.row(f"H{top}", [title, "Step 1", "Step 2", "Step 3"], "header")
        page.block(
            f"H{top + 1}",
            [[f"Job {n}", *(step[part] for step in job)] for n, job in enumerate(STEPS, 1)],
            "right plain",
        )
    page.model = {"minimize": "B5", "order": "A8:A19"}


def shared_crews(page: Page) -> None:
    page.begin(
        "Shared Crews",
        "A project whose tasks share two crews",
        "Each task has a start day. The table below adds up who is at work on each day.",
    )
    page.row("A5", ["All done at"], "right")
    page.row("B5", ["=MAX(I8:I17)"], "fitness")
    page.row(
        "A7",
        ["Task", "Name", "Days", "Builders", "Fitters", "After", "And after", "Start", "End", "Earliest"],
        "header",
    )
    page.block("A8", [(number, *task) for number, task in enumerate(TASKS, 1)], "right plain")
    page.column("H8", np.cumsum([0, *(task[1] for task in TASKS[:-1])]).tolist(), "gene")
    ends = (f"SUMIF($A$8:$A$17,{column}{{r}},$I$8:$I$17)" for column in "FG")
    page.block("I8", [["=H{r}+C{r}", f"=MAX({','.join(ends)})"]] * len(TASKS))
    page.row("A19", ["Crew", *CREWS], "right plain")
    page.row("A20", ["Day", "Builders", "Fitters"], "header")
    loads = [f'=SUMIFS({x}$8:{x}$17,$H$8:$H$17,"<="&$A{{r}},$I$8:$I$17,">"&$A{{r}})' for x in "DE"]
    page.block("A21", [[day, *loads] for day in range(32)])
    series = [("Builders", "A21:A52", "B21:B52"), ("Fitters", "A21:A52", "C21:C52")]
    page.chart("E19", "column", "People at work", ("Day", "People"), series)
    rules = ["H8:H17>=J8:J17", "B21:C52<=B19:C19"]
    page.model = {"minimize": "B5", "integer": "H8:H17=0..28", "subject_to": rules}


def lot_sizes(page: Page) -> None:
    page.begin(
        "Lot Sizes",
        "How much to make in each week",
        "A week in which anything is made costs a set-up. Larger lots need fewer set-ups, but more stock.",
    )
    page.sheet.set_column(0, 0, 22)
    page.block("A5", [["Set-up cost", 300], ["Holding cost a week", 0.8], ["Most in a week", 350]], "right plain")
    page.row("A8", ["Total cost"], "right")
    page.row("B8", ["=SUM(E12:E23)"], "fitness", "#,##0")
    page.row("A10", ["Week", "Demand", "Make", "Stock", "Cost"], "header")
    page.row("A11", ["Opening stock", None, None, 0], "right plain")
    page.block("A12", enumerate(DEMAND, 1))
    page.column("C12", DEMAND, "gene", "0")
    page.column("D12", [f"=D{r - 1}+C{r}-B{r}" for r in range(12, 24)], digits="0")
    page.column("E12", ["=IF(C{r}>0,$B$5,0)+$B$6*D{r}"] * len(DEMAND), digits="#,##0")
    series = [("Demand", "A12:A23", "B12:B23"), ("Make", "A12:A23", "C12:C23")]
    page.chart("G5", "column", "Demand and lots", ("Week", "Units"), series)
    page.model = {"minimize": "B8", "real": "C12:C23=0..B7", "subject_to": "D12:D23>=0"}


def few_holdings(page: Page) -> None:
    page.begin(
        "Few Holdings",
        "The least risk with at most four holdings",
        "Each asset moves with the market by its beta, and has a risk of its own.",
    )
    page.block(
        "A5",
        [["Market risk", 0.15], ["Least return", 0.09], ["Return", "=SUMPRODUCT(B12:B23,C12:C23)"]],
        "right plain",
        "0.0%",
    )
    page.row("A8", ["Holdings", '=COUNTIF(B12:B23,">0")'], "right plain")
    page.row("A9", ["Risk"], "right")
    page.row("B9", ["=SQRT((B5*SUMPRODUCT(B12:B23,D12:D23))^2+SUMPRODUCT((B12:B23*E12:E23)^2))"], "fitness", "0.00%")
    page.row("A11", ["", "Weight", "Return", "Beta", "Own risk"], "header")
    page.column("A12", [f"Asset {letter}" for letter in "ABCDEFGHIJKL"], "right plain")
    page.column("B12", [0.25] * 4 + [0] * 8, "gene", "0.0%")
    for corner, values, digits in zip(("C12", "D12", "E12"), ASSETS.T.tolist(), ("0.0%", "0.00", "0.0%")):
        page.column(corner, values, digits=digits)
    page.model = {"minimize": "B9", "budget": "B12:B23=0..1", "subject_to": ["B7>=B6", "B8<=4"]}


def uncertain_order(page: Page) -> None:
    page.begin(
        "Uncertain Order",
        "How much to order when demand is uncertain",
        "The sheet shows one draw of demand. The search maximises the mean profit over thousands.",
    )
    page.sheet.set_column(0, 0, 20)
    inputs = [["Price", 12], ["Unit cost", 5], ["Salvage value", 1], ["Mean demand", 800], ["Spread of demand", 150]]
    page.block("A5", inputs)
    page.column("A11", ["Order", "Demand", "Profit"], "label")
    page.row("B11", [500], "gene", "#,##0")
    page.row("B12", ["=MAX(0,NORMINV(RAND(),B8,B9))"], digits="#,##0")
    page.row("B13", ["=B5*MIN(B11,B12)+B7*MAX(0,B11-B12)-B6*B11"], "fitness", "#,##0")
    page.model = {"maximize": "B13", "integer": "B11=0..2000"}


def debt_sizing(page: Page) -> None:
    page.begin(
        "Debt Sizing",
        "The most debt that the cash flow can carry",
        "Interest is on the average balance, and spare cash repays debt, so the formulas are circular.",
    )
    page.sheet.set_column(0, 0, 22)
    page.block("A5", [["Interest rate", 0.07], ["Share of spare cash", 0.5]], digits="0%")
    page.block("A7", [["Least cover", 1.3]], digits="0.00")
    page.row("A8", ["Debt"], "label")
    page.row("B8", [2000], "gene", "#,##0")
    page.row("A10", ["", *(f"Year {year}" for year in range(1, 7))], "header")
    lines = {
        "Cash flow": [900, 950, 1000, 1050, 1100, 1150],
        "Opening balance": ["=B8", *(f"={x}16" for x in "BCDEF")],
        "Interest": [f"=$B$5*AVERAGE({x}12,{x}16)" for x in "BCDEFG"],
        "Scheduled repayment": [f"=MIN({x}12,$B$8/6)" for x in "BCDEFG"],
        "Extra repayment": [f"=MAX(0,MIN({x}12-{x}14,$B$6*({x}11-{x}13-{x}14)))" for x in "BCDEFG"],
        "Closing balance": [f"={x}12-{x}14-{x}15" for x in "BCDEFG"],
    }
    page.block("A11", [[name, *values] for name, values in lines.items()], digits="#,##0")
    page.row("A17", ["Cover", *(f'=IF({x}12>0.01,{x}11/({x}13+{x}14),"")' for x in "BCDEFG")], digits="0.00")
    page.model, page.iterates = {"maximize": "B8", "real": "B8=0..10000", "subject_to": "B17:G17>=B7"}, True


SHEETS = [van_routes, roster, job_shop, shared_crews, lot_sizes, few_holdings, uncertain_order, debt_sizing]
