"""The page's style sheet."""

# Okabe and Ito's colours for colour-blind readers, without the yellow, which is faint on white.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "var(--ink)")
_DASHES = ("none", "6 3", "1.5 2.5", "9 3 1.5 3")

_SHEET = """
:root{color-scheme:light dark;--ink:#1f2630;--soft:#5a6472;--rule:#e2e5ea;--paper:#fff;--tint:#f5f6f8;
--note:#fdf7e7;--win:#cfe5f5;--loss:#fbe3c4}
@media screen and (prefers-color-scheme:dark){:root{--ink:#e4e7ec;--soft:#a0a9b6;--rule:#323943;--paper:#15191f;
--tint:#1e242c;--note:#29251a;--win:#173f5c;--loss:#523813}}
*{box-sizing:border-box}
body{font:15px/1.5 system-ui,"Segoe UI",Roboto,"Liberation Sans",sans-serif;color:var(--ink);background:var(--paper);
max-width:1040px;margin:0 auto;padding:32px 16px 64px;overflow-wrap:anywhere;-webkit-text-size-adjust:100%}
h1{font-size:26px;line-height:1.2;margin:0}
h2{font-size:19px;margin:44px 0 4px}
h3{font-size:16px;margin:28px 0 6px}
p{color:var(--soft);max-width:78ch;margin:4px 0 12px}
nav{display:flex;flex-wrap:wrap;gap:4px 20px}
a{color:inherit;text-underline-offset:3px;text-decoration-color:var(--soft)}
.notes{list-style:none;margin:20px 0 0;padding:8px 16px;background:var(--note);border-radius:6px;font-size:14px}
.notes li{margin:6px 0}
kbd{font:inherit;white-space:nowrap}
.scroll{overflow-x:auto}
table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:5px 8px;text-align:right;white-space:nowrap;border-bottom:1px solid var(--rule);font-weight:400}
thead th{color:var(--soft);font-size:13px;vertical-align:bottom}
tr>:first-child{padding-left:0}
.text{text-align:left;white-space:normal;min-width:7.5em}
.scores td{width:12%}
.scores td:nth-child(2),.overall td:nth-child(3){font-weight:600}
.drawn{width:34%;min-width:110px;padding:0 14px}
.name{display:inline-flex;gap:7px;align-items:baseline}
.key{width:24px;height:10px;flex:none}
.key path,.line path{fill:none;stroke:var(--c);stroke-dasharray:var(--d);stroke-width:1.6;stroke-linejoin:round}
.key path{stroke-width:2.5}
circle{fill:var(--c)}
text{fill:var(--soft);font-size:11px}
.grid{stroke:var(--rule);stroke-width:.8}
.axis{stroke:var(--soft);stroke-width:.7}
.bar{display:block;width:100%;height:31px;overflow:visible}
.interval{stroke:var(--c);stroke-width:9;opacity:.35}
.band{fill:var(--c);opacity:.13}
.crowded .band{opacity:0}
.charts{display:grid;grid-template-columns:1fr 1fr;gap:8px 32px}
.chart{width:100%;height:auto}
.legend{position:sticky;top:0;z-index:1;display:flex;flex-wrap:wrap;gap:2px 6px;padding:8px 0;max-height:24vh;
overflow-y:auto;background:var(--paper);border-bottom:1px solid var(--rule);font-size:14px}
.legend label{position:relative;padding:2px 8px;border-radius:5px;cursor:pointer}
.legend input{position:absolute;opacity:0}
.legend label:hover{background:var(--tint)}
.legend label:has(:checked){background:var(--win)}
.legend label:has(:focus-visible){outline:2px solid var(--ink);outline-offset:-2px}
#curves:has(:checked) .line{opacity:var(--picked,.13)}
#curves:has(:checked) .band{opacity:calc(var(--picked,0)*.16)}
.matrix{font-size:13px}
.matrix td,.matrix thead th{text-align:center;padding:3px 4px}
.matrix tr>:first-child{position:sticky;left:0;background:var(--paper);text-align:left;min-width:11em}
small{color:var(--soft);font-size:12px}
.matrix small{display:block;font-size:10.5px;font-weight:400}
.rank{color:var(--soft);display:inline-block;width:1.7em;flex:none}
.better{background:var(--win);font-weight:600}
.worse{background:var(--loss);font-style:italic}
details{border-bottom:1px solid var(--rule);font-size:14px}
summary{padding:6px 0;cursor:pointer}
details p{margin:0;max-width:none}
.run{margin:4px 0 12px 16px}
code{display:block;margin-top:3px;padding:6px 8px;border-radius:4px;background:var(--tint);white-space:pre-wrap;
font:12.5px/1.45 ui-monospace,Menlo,Consolas,monospace}
#runs>p{margin-top:12px}
@media (max-width:680px){
.charts{grid-template-columns:1fr}
.chart text{font-size:13px}
table,.legend,p{font-size:13.5px}
th,td{padding:5px 4px}
.overall tr,.pairs tr,.scores tr{display:flex;flex-wrap:wrap;align-items:center;border-bottom:1px solid var(--rule)}
.overall tr>*,.pairs tr>*,.scores tr>*{border:0;flex:1 1 0;width:auto}
.overall tr>:first-child,.scores tr>:first-child{flex:0 0 100%;padding-bottom:0}
.overall th:first-child,.scores th:first-child,.overall tr>:nth-child(n+5),.pairs .drawn{display:none}
.overall tr>.drawn{flex:0 0 50%}
.overall tr>:nth-child(4){flex:0 0 34%;white-space:normal}
.pairs tr>:nth-child(-n+2){flex:0 0 50%;padding-bottom:0}
.pairs tr>:nth-child(n+4){flex:none;min-width:0;text-align:left;padding-left:0}
.pairs tr>:nth-child(4){flex-basis:24.5%}
.pairs tr>:nth-child(6){flex-basis:15%}
.pairs tr>:nth-child(5),.pairs tr>:nth-child(7){flex-basis:30%}
}
@media print{.legend{position:static;max-height:none}nav{display:none}.charts,tr{break-inside:avoid}}
"""


def style_sheet(methods: int) -> str:
    """No two of the first 28 methods share both colour and dashes."""
    rules = [
        f".m{number}{{--c:{_COLOURS[number % len(_COLOURS)]};--d:{_DASHES[number // len(_COLOURS) % len(_DASHES)]}}}"
        f"#curves:has(#m{number}:checked) .m{number}{{--picked:1}}"
        for number in range(methods)
    ]
    return _SHEET + "\n".join(rules)
