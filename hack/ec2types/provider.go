package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strconv"
	"strings"
)

// providerTables are the provider's generated maps, by instance type. They are parsed, since importing their packages
// would compile AWS's SDK.
type providerTables struct{ limits, bandwidth, prices map[string]ast.Expr }

func readProvider(dir string) (tables providerTables, err error) {
	dir = filepath.Join(dir, "pkg", "providers")
	if tables.limits, err = readMap(filepath.Join(dir, "instancetype", "zz_generated.vpclimits.go"), "Limits"); err != nil {
		return tables, err
	}
	if tables.bandwidth, err = readMap(filepath.Join(dir, "instancetype", "zz_generated.bandwidth.go"), "InstanceTypeBandwidthMegabits"); err != nil {
		return tables, err
	}
	regions, err := readMap(filepath.Join(dir, "pricing", "zz_generated.pricing_aws.go"), "InitialOnDemandPricesAWS")
	tables.prices = entries(regions["us-east-1"])
	return tables, err
}

// complete adds what only the provider knows of a type.
func (t providerTables) complete(name string, cells map[string]string) {
	cells["instance-network-bandwidth"] = text(t.bandwidth[name])
	if price, err := strconv.ParseFloat(text(t.prices[name]), 64); err == nil {
		cells["price"] = strconv.FormatFloat(price, 'f', -1, 64)
	}
	limits := entries(t.limits[name])
	if text(limits["IsTrunkingCompatible"]) == "true" && text(limits["BranchInterface"]) != "0" {
		cells["vpc.amazonaws.com/pod-eni"] = text(limits["BranchInterface"])
	}
	if cards, listed := limits["NetworkCards"].(*ast.CompositeLit); listed && cells["like"] != "" {
		cells["addresses"] = text(limits["IPv4PerInterface"])
		for _, card := range cards.Elts {
			if fields := entries(card); text(fields["NetworkCardIndex"]) == text(limits["DefaultNetworkCardIndex"]) {
				cells["enis"] = text(fields["MaximumNetworkInterfaces"])
			}
		}
	}
}

func readMap(path, variable string) (map[string]ast.Expr, error) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	if err != nil {
		return nil, fmt.Errorf("%w; name the directory of karpenter-provider-aws", err)
	}
	for node := range ast.Preorder(file) {
		if spec, ok := node.(*ast.ValueSpec); ok && spec.Names[0].Name == variable && len(spec.Values) == 1 {
			return entries(spec.Values[0]), nil
		}
	}
	return nil, fmt.Errorf("%s no longer defines %s", path, variable)
}

// entries returns the elements of a map or struct literal by their keys.
func entries(expr ast.Expr) map[string]ast.Expr {
	found := map[string]ast.Expr{}
	if literal, ok := expr.(*ast.CompositeLit); ok {
		for _, element := range literal.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				found[text(pair.Key)] = pair.Value
			}
		}
	}
	return found
}

func text(expr ast.Expr) string {
	if expr == nil {
		return ""
	}
	return strings.Trim(types.ExprString(expr), `"`)
}
