"""Laws from the Nguyen set (Uy and others, 2011) and the Feynman set (Udrescu and Tegmark, 2020), and others."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import sympy

from workbooks.polynom import Floats


class Law(NamedTuple):
    name: str
    text: str
    ranges: str
    """Such as `x y=0..1 z=3..10`. Any other variable lies between 1 and 5."""

    def bounds(self) -> dict[str, tuple[float, float]]:
        found, waiting = {}, []
        for word in self.ranges.split():
            name, _, span = word.partition("=")
            waiting.append(name)
            if span:
                found, waiting = found | dict.fromkeys(waiting, tuple(map(float, span.split("..")))), []
        names = sorted(set(re.findall(r"\b[a-z]\b", self.text)))
        return {name: found.get(name, (1.0, 5.0)) for name in names}

    def sample(self, rng: np.random.Generator, rows: int, stretch: float = 1.0) -> tuple[Floats, Floats]:
        """Inputs (rows, variables) and values. `stretch` widens each range upward."""
        low, high = np.array([*self.bounds().values()]).T
        inputs = rng.uniform(low, low + stretch * (high - low), (rows, len(low)))
        symbols = {name: sympy.Symbol(name) for name in self.bounds()}
        with np.errstate(all="ignore"):
            values = sympy.lambdify([*symbols.values()], sympy.sympify(self.text, symbols))(*inputs.T)
        return inputs[np.isfinite(values)], values[np.isfinite(values)]


NGUYEN = [
    Law("Nguyen-3", "x**5+x**4+x**3+x**2+x", "x=-1..1"),
    Law("Nguyen-5", "sin(x**2)*cos(x)-1", "x=-1..1"),
    Law("Nguyen-6", "sin(x)+sin(x+x**2)", "x=-1..1"),
    Law("Nguyen-7", "log(x+1)+log(x**2+1)", "x=0..2"),
    Law("Nguyen-8", "sqrt(x)", "x=0..4"),
    Law("Nguyen-9", "sin(x)+sin(y**2)", "x y=0..1"),
    Law("Nguyen-10", "2*sin(x)*cos(y)", "x y=0..1"),
    Law("Nguyen-11", "x**y", "x y=0..1"),
    Law("Nguyen-12", "x**4-x**3+y**2/2-y", "x y=0..1"),
]
FEYNMAN = [
    Law(*map(str.strip, line.split("|")))
    for line in Path(__file__).with_name("feynman.txt").read_text().splitlines()
    if not line.startswith("#")
]
OTHER = [
    Law("Van der Waals", "n*r*t/(v-n*b)-a*n**2/v**2", "v=6..12 n b=1..2"),
    Law("Michaelis-Menten", "v*s/(k*(1+i/j)+s)", ""),
    Law("Hill", "m*s**3/(k**3+s**3)", ""),
    Law("Arrhenius", "a*sqrt(t)*exp(-e/(r*t))", ""),
    Law("Economic order", "sqrt(2*d*k*(h+p)/(h*p))", ""),
    Law("Annuity", "p*r/(1-exp(-r*t))", "r=0.05..0.5"),
    Law("Logistic", "k/(1+a*exp(-r*t))", "r t=0.5..2"),
    Law("Impedance", "v/sqrt(r**2+(w*l-1/(w*c))**2)", ""),
    Law("Phase", "atan((w*l-1/(w*c))/r)", ""),
    Law("Projectile", "x*sin(t)/cos(t)-g*x**2/(2*v**2*cos(t)**2)", "t=0.2..1"),
    Law("Log mean", "u*a*(s-t)/log(s/t)", "s=6..9"),
    Law("Manning", "(b*h)**(5/3)*sqrt(s)/(n*(b+2*h)**(2/3))", ""),
    Law("Beam", "w*x**2*(6*l**2-4*l*x+x**2)/(24*e*i)", "l=5..9"),
    Law("Damped", "a*exp(-b*t)*cos(w*t)", "b t w=0.5..2"),
    Law("Queue", "l/(m*(m-l))", "m=6..10"),
    Law("Rocket", "v*log((m+f)/m)-g*t", ""),
    Law("Water wave", "sqrt(g*l/(2*pi)*tanh(2*pi*h/l))", "l=5..20"),
    Law("Lens maker", "1/((n-1)*(1/r+1/s))", "n=1.2..2"),
    Law("Radiation", "e*a*(t**4-s**4)", ""),
    Law("Lennard-Jones", "4*e*((s/r)**12-(s/r)**6)", "s=1..2 r=1.5..3"),
]
"""Textbook laws from other fields, which were written down before the method first saw them."""
