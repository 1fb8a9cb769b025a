<customUI xmlns="http://schemas.microsoft.com/office/2006/01/customui">
  <ribbon>
    <tabs>
      <tab id="sheetevolveTab" label="SheetEvolve">
        <group id="sheetevolveSearch" label="Evolve">
          <button id="sheetevolveOptimise" label="Optimise" size="large" imageMso="WhatIfAnalysisMenu"
                  onAction="SheetEvolveRibbon.OpenOptimiser"
                  screentip="Optimise" supertip="Set up this sheet's model, and find the best values for its cells."/>
          <button id="sheetevolveSolve" label="Solve" size="large" imageMso="MacroPlay"
                  onAction="SheetEvolveRibbon.SolveNow"
                  screentip="Solve" supertip="Run this sheet's stored model, or its Solver model, at once."/>
          <button id="sheetevolveDiscover" label="Discover a Formula" size="large" imageMso="FunctionWizard"
                  onAction="SheetEvolveRibbon.OpenDiscovery"
                  screentip="Discover a formula" supertip="Find a formula that predicts one column from the others."/>
        </group>
        <group id="sheetevolveLearn" label="Learn">
          <button id="sheetevolveSamples" label="Samples" size="large" imageMso="FileOpen"
                  onAction="SheetEvolveRibbon.OpenSamples"
                  screentip="Samples" supertip="Open a copy of the sample workbook."/>
          <button id="sheetevolveHelp" label="Help" size="large" imageMso="Help"
                  onAction="SheetEvolveRibbon.OpenHelp"
                  screentip="Help" supertip="Open the manual."/>
        </group>
      </tab>
    </tabs>
  </ribbon>
</customUI>
